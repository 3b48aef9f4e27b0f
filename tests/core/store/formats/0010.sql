BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0010');
CREATE TABLE alert (
	id INTEGER NOT NULL,
	channel TEXT NOT NULL,
	events TEXT NOT NULL,
	tone TEXT NOT NULL,
	title TEXT NOT NULL,
	body TEXT NOT NULL,
	created DOUBLE NOT NULL,
	due DOUBLE NOT NULL,
	state TEXT NOT NULL,
	tries INTEGER NOT NULL,
	error TEXT,
	delivered DOUBLE, kind TEXT, reason TEXT, tried DOUBLE, refusals INTEGER, incident TEXT, fields TEXT,
	PRIMARY KEY (id)
);
CREATE TABLE attempt (
	instance BIGINT NOT NULL,
	number INTEGER NOT NULL,
	state TEXT NOT NULL,
	cause TEXT NOT NULL,
	version INTEGER NOT NULL,
	started DOUBLE NOT NULL,
	request INTEGER,
	finished DOUBLE,
	exit_code INTEGER,
	reason TEXT,
	log TEXT,
	boot TEXT, worker TEXT, folder TEXT, report TEXT, "values" TEXT, result TEXT, executor TEXT,
	PRIMARY KEY (instance, number)
)
 WITHOUT ROWID

;
INSERT INTO "attempt" VALUES(29215830520627201,1,'succeeded','backfill',1,1.79827390684437131884e+09,4,1.79827390685293173793e+09,0,NULL,'logs/2025-03-08/load@0200.1.83a0ff60698e6b49.log','ae842386-2747-41f5-9853-6b638f81f190',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(29218729623552001,1,'succeeded','run',1,1.79827390483459258075e+09,2,1.79827390485070610047e+09,0,NULL,'logs/2025-03-10/load@0200.1.b4151db26e47a71d.log','ae842386-2747-41f5-9853-6b638f81f190',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(29218729623552002,1,'failed','run',1,1.79827390485310626032e+09,2,1.79827390486197662353e+09,3,NULL,'logs/2025-03-10/订单@0200.1.e8863efeca9b6188.log','ae842386-2747-41f5-9853-6b638f81f190',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(29218729623552002,2,'failed','retry',1,1.79827390487053418157e+09,NULL,1.79827390487359642986e+09,3,NULL,'logs/2025-03-10/订单@0200.2.e17bc3eddc776728.log','ae842386-2747-41f5-9853-6b638f81f190',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(29218729623552004,1,'succeeded','run',1,1.79827390483459258075e+09,2,1.79827390485847783086e+09,NULL,NULL,'logs/2025-03-10/arrived@0200.1.8680597c7ab71053.log',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE backfill (
	request INTEGER NOT NULL,
	first DATE NOT NULL,
	last DATE NOT NULL,
	parallel INTEGER NOT NULL,
	reverse BOOLEAN NOT NULL,
	state TEXT NOT NULL,
	days_opened INTEGER NOT NULL,
	open_days TEXT NOT NULL,
	nodes TEXT NOT NULL, fresh_params BOOLEAN, keep_going BOOLEAN, slots INTEGER, stopped_days TEXT, days_to_resume TEXT, is_resumed BOOLEAN,
	PRIMARY KEY (request)
);
INSERT INTO "backfill" VALUES(4,'2025-03-08','2025-03-08',1,0,'succeeded',1,'[]','[1]',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE backfill_member (
	backfill INTEGER NOT NULL,
	day DATE NOT NULL,
	instance BIGINT NOT NULL,
	attempts INTEGER NOT NULL,
	"before" TEXT,
	PRIMARY KEY (backfill, day, instance)
)
 WITHOUT ROWID

;
CREATE TABLE baseline_instance (
	day DATE NOT NULL,
	baseline TEXT NOT NULL,
	cycle BIGINT NOT NULL,
	committed DOUBLE NOT NULL,
	alert_time DOUBLE NOT NULL,
	status TEXT NOT NULL,
	finished DOUBLE, restated DOUBLE, found_missed DOUBLE,
	PRIMARY KEY (day, baseline, cycle)
);
CREATE TABLE chunk (
	file TEXT NOT NULL,
	start BIGINT NOT NULL,
	reached BIGINT NOT NULL,
	data BLOB NOT NULL,
	PRIMARY KEY (file, start)
);
CREATE TABLE deployed_file (
	digest TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "deployed_file" VALUES('6e0f33532c1002a26af43e371b9da6d25fca642420a5d7d8bc191b1330bad694',X'7801CB4BCC4DB55248CC4BCCA92CC94C2EE60200324905CE');
INSERT INTO "deployed_file" VALUES('4166aa3d63230f148df32b3f33764a7dabd0cc05ef137a5908721a725118bbfd',X'780105C1DB0980300C00C055A403481E6D6A5D4692A6FD1045117F44DCDDBB37B8DDCB791D6BABF7F8EC5B9887200D3A7362AA08404AA23D72E38C565CC529F5AA12291268F2EC93552C68C80CA62E2586EF07841C1916');
CREATE TABLE downtime (
	ended DOUBLE NOT NULL,
	began DOUBLE NOT NULL,
	PRIMARY KEY (ended)
);
CREATE TABLE edge (
	child BIGINT NOT NULL,
	parent BIGINT NOT NULL,
	kind TEXT NOT NULL,
	optional BOOLEAN NOT NULL,
	unlinked BOOLEAN NOT NULL,
	PRIMARY KEY (child, parent)
)
 WITHOUT ROWID

;
INSERT INTO "edge" VALUES(29218729623552002,29218729623552001,'same_cycle',0,0);
INSERT INTO "edge" VALUES(29218729623552003,29218729623552002,'same_cycle',0,0);
CREATE TABLE engine (
	id INTEGER NOT NULL,
	epoch BIGINT NOT NULL,
	stamp BIGINT NOT NULL,
	reshaped BIGINT NOT NULL,
	role TEXT,
	host TEXT,
	pid INTEGER,
	birth TEXT,
	heartbeat DOUBLE,
	wanted DOUBLE,
	covered DOUBLE,
	planned_through DATE, reserved BOOLEAN, environment TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "engine" VALUES(1,5,21,2,NULL,'etl-1',5271,'0/0',1.79827390686699891092e+09,NULL,NULL,'2026-12-27',NULL,NULL);
CREATE TABLE event (
	id INTEGER NOT NULL,
	kind TEXT NOT NULL,
	day DATE NOT NULL,
	baselines TEXT NOT NULL,
	text TEXT NOT NULL,
	attempt INTEGER NOT NULL,
	opened DOUBLE NOT NULL,
	state TEXT NOT NULL,
	untold BOOLEAN NOT NULL,
	repeats INTEGER NOT NULL,
	instance BIGINT,
	status TEXT,
	closed DOUBLE,
	muted_until DOUBLE,
	user TEXT,
	told DOUBLE, notified TEXT, owners_told TEXT, is_answered BOOLEAN, escalation_due DOUBLE, escalated DOUBLE, escalated_to TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "event" VALUES(1,'error','2025-03-10','["morning"]','failed with exit code 3',2,1.79827390488116526604e+09,'open',0,0,29218729623552002,NULL,NULL,NULL,NULL,1.79827390488116526604e+09,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE forecast (
	at DOUBLE NOT NULL,
	outlooks TEXT NOT NULL,
	PRIMARY KEY (at)
);
CREATE TABLE instance (
	"key" BIGINT NOT NULL,
	node_number INTEGER NOT NULL,
	scheduled BIGINT NOT NULL,
	day DATE NOT NULL,
	due DOUBLE NOT NULL,
	state TEXT NOT NULL,
	cause TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	retries_used INTEGER NOT NULL,
	revision INTEGER NOT NULL,
	stamp BIGINT NOT NULL,
	hold TEXT,
	dry_run TEXT,
	stop TEXT,
	started DOUBLE,
	finished DOUBLE,
	exit_code INTEGER,
	backfill INTEGER,
	request INTEGER,
	reason TEXT,
	"values" TEXT, loop BIGINT, item TEXT, given TEXT, position INTEGER, items INTEGER, items_to_repeat TEXT,
	PRIMARY KEY ("key")
);
INSERT INTO "instance" VALUES(29218729623552004,4,1741572000,'2025-03-10',1741572000.0,'succeeded','run',1,0,1,8,NULL,NULL,NULL,1.79827390483459258075e+09,1.79827390485847783086e+09,NULL,NULL,2,NULL,'{"bizdate": "20250309", "cyctime": "20250310020000", "gmtdate": "20250310", "bizmonth": "202502"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "instance" VALUES(29218729623552001,1,1741572000,'2025-03-10',1741572000.0,'succeeded','run',1,0,1,6,NULL,NULL,NULL,1.79827390483459258075e+09,1.79827390485070610047e+09,0,NULL,2,NULL,'{"bizdate": "20250309", "cyctime": "20250310020000", "gmtdate": "20250310", "bizmonth": "202502", "day": "20250309"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "instance" VALUES(29218729623552003,3,1741572000,'2025-03-10',1741572000.0,'waiting','run',0,0,1,12,'freeze',NULL,NULL,NULL,NULL,NULL,NULL,3,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "instance" VALUES(29218729623552002,2,1741572000,'2025-03-10',1.79827390486197662353e+09,'failed','retry',2,1,1,9,NULL,NULL,NULL,1.79827390487053418157e+09,1.79827390487359642986e+09,3,NULL,2,NULL,'{"bizdate": "20250309", "cyctime": "20250310020000", "gmtdate": "20250310", "bizmonth": "202502"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "instance" VALUES(29215830520627201,1,1741399200,'2025-03-08',1741399200.0,'succeeded','backfill',1,0,1,19,NULL,NULL,NULL,1.79827390684437131884e+09,1.79827390685293173793e+09,0,4,4,NULL,'{"bizdate": "20250307", "cyctime": "20250308020000", "gmtdate": "20250308", "bizmonth": "202502", "day": "20250307"}',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE node (
	number INTEGER NOT NULL,
	folded TEXT NOT NULL,
	name TEXT NOT NULL,
	workflow TEXT NOT NULL,
	kind TEXT NOT NULL,
	timezone TEXT NOT NULL,
	live BOOLEAN NOT NULL,
	paused BOOLEAN NOT NULL,
	owner TEXT,
	since DOUBLE NOT NULL,
	definition TEXT NOT NULL,
	PRIMARY KEY (number),
	UNIQUE (folded)
);
INSERT INTO "node" VALUES(1,'load','load','main','shell','UTC',1,0,NULL,1.79827390478241610528e+09,'{"name":"load","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"command":"echo loaded","kind":"shell"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{"day":"${bizdate}"},"env":{},"rerun":"always","retries":0,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:3"}');
INSERT INTO "node" VALUES(2,'订单','订单','main','shell','UTC',1,0,NULL,1.79827390478241610528e+09,'{"name":"订单","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"command":"exit 3","kind":"shell"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[{"node":"load","origin":"after","match":"auto","offsets":null}],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{},"env":{},"rerun":"always","retries":1,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:4"}');
INSERT INTO "node" VALUES(3,'report','report','main','shell','UTC',1,0,NULL,1.79827390478241610528e+09,'{"name":"report","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"command":"true","kind":"shell"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[{"node":"订单","origin":"after","match":"auto","offsets":null}],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{},"env":{},"rerun":"always","retries":0,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:5"}');
INSERT INTO "node" VALUES(4,'arrived','arrived','main','check','UTC',1,0,NULL,1.79827390478241610528e+09,'{"name":"arrived","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"connection":null,"path":"dawnline.yaml","folder_object":false,"table":null,"partition":{},"topic":null,"group":null,"sql":null,"unchanged_for":null,"every":300.0,"max_checks":null,"until":null,"lasts":null,"probe_timeout":20.0,"kind":"check"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{},"env":{},"rerun":"always","retries":0,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:6"}');
CREATE TABLE pause (
	id INTEGER NOT NULL,
	scope TEXT NOT NULL,
	name TEXT NOT NULL,
	began DOUBLE NOT NULL,
	user TEXT NOT NULL,
	until DOUBLE,
	message TEXT,
	resumed DOUBLE,
	PRIMARY KEY (id)
);
CREATE TABLE poll (
	instance BIGINT NOT NULL,
	attempt INTEGER NOT NULL,
	waits_for TEXT NOT NULL,
	deadline DOUBLE NOT NULL,
	probes INTEGER NOT NULL,
	next_at DOUBLE,
	probed DOUBLE,
	finding TEXT,
	detail TEXT,
	fingerprint TEXT,
	steady_since DOUBLE, failed_probes INTEGER,
	PRIMARY KEY (instance)
);
INSERT INTO "poll" VALUES(29218729623552004,1,'the file dawnline.yaml',1.79836030483459258081e+09,1,NULL,1.79827390485847783086e+09,'ready','a file of 74 bytes',NULL,NULL,NULL);
CREATE TABLE purged_day (
	day DATE NOT NULL,
	PRIMARY KEY (day)
);
INSERT INTO "purged_day" VALUES('2024-01-01');
CREATE TABLE ranking (
	day DATE NOT NULL,
	urgencies TEXT NOT NULL,
	PRIMARY KEY (day)
);
CREATE TABLE request (
	id INTEGER NOT NULL,
	created DOUBLE NOT NULL,
	user TEXT NOT NULL,
	verb TEXT NOT NULL,
	subject TEXT NOT NULL,
	state TEXT NOT NULL,
	message TEXT,
	answered DOUBLE,
	answer TEXT,
	affected TEXT,
	arguments TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "request" VALUES(1,1.79827390474982810016e+09,'ops','deploy','the project''s files','applied','first use',1.79827390478241610528e+09,'version 1 is live, with 4 nodes','[]',NULL);
INSERT INTO "request" VALUES(2,1.79827390483009457583e+09,'ops','run','2025-03-10','applied',NULL,1.79827390483459258075e+09,'4 instances','[29218729623552001, 29218729623552002, 29218729623552003, 29218729623552004]',NULL);
INSERT INTO "request" VALUES(3,1.79827390564646530154e+09,'ops','freeze','report@2025-03-10T02:00','applied','wait for the partner',1.79827390584047698976e+09,'1 instance','[29218729623552003]',NULL);
INSERT INTO "request" VALUES(4,1.79827390678389382365e+09,'ops','backfill','2025-03-08 to 2025-03-08 of load','applied',NULL,1.79827390681050205229e+09,'backfill 4: 1 day of 1 node','[]',NULL);
CREATE TABLE triggered_run (
	request INTEGER NOT NULL,
	node_number INTEGER NOT NULL,
	created DOUBLE NOT NULL,
	downstream BOOLEAN NOT NULL,
	"key" TEXT,
	PRIMARY KEY (request)
);
CREATE TABLE version (
	number INTEGER NOT NULL,
	created DOUBLE NOT NULL,
	author TEXT NOT NULL,
	node_count INTEGER NOT NULL,
	message TEXT,
	git_commit TEXT,
	settings TEXT NOT NULL,
	files TEXT NOT NULL,
	nodes TEXT NOT NULL, git_modified BOOLEAN,
	PRIMARY KEY (number)
);
INSERT INTO "version" VALUES(1,1.79827390478241610528e+09,'ops',4,'first use',NULL,'{"project":"shop","timezone":"UTC","state_group":null,"variables":{},"pools":{"default":8},"connections":{},"baselines":{"morning":{"name":"morning","nodes":["report"],"committed":21600,"hourly":{},"margin":900.0,"priority":1,"notify":[],"enabled":true,"slow_by":0.5,"slow_at_least":300.0}},"channels":{},"alerts":{"repeat_every":1800.0,"repeats":3},"broker":null,"heartbeat":null,"heartbeat_every":60.0}','{"dawnline.yaml": [1798273903713752962, 74, 2229967472], "workflows/main.yaml": [1798273903713752962, 262, 2261271602]}','[{"name":"load","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"command":"echo loaded","kind":"shell"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{"day":"${bizdate}"},"env":{},"rerun":"always","retries":0,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:3"},{"name":"订单","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"command":"exit 3","kind":"shell"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[{"node":"load","origin":"after","match":"auto","offsets":null}],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{},"env":{},"rerun":"always","retries":1,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:4"},{"name":"report","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"command":"true","kind":"shell"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[{"node":"订单","origin":"after","match":"auto","offsets":null}],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{},"env":{},"rerun":"always","retries":0,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:5"},{"name":"arrived","workflow":"main","schedule":{"text":"daily 02:00","cron":"0 2 * * *"},"task":{"connection":null,"path":"dawnline.yaml","folder_object":false,"table":null,"partition":{},"topic":null,"group":null,"sql":null,"unchanged_for":null,"every":300.0,"max_checks":null,"until":null,"lasts":null,"probe_timeout":20.0,"kind":"check"},"timezone":"UTC","calendar":null,"valid_from":null,"valid_until":"2025-12-31","catchup":"all","paused":false,"after":[],"previous":[],"outputs":[],"inputs":[],"external":[],"params":{},"env":{},"rerun":"always","retries":0,"retry_delay":0.0,"timeout":null,"pool":"default","priority":1,"max_parallel":null,"locks":[],"expected":null,"owner":null,"description":null,"notify":[],"place":"workflows/main.yaml:6"}]',NULL);
CREATE TABLE worker (
	name TEXT NOT NULL,
	host TEXT NOT NULL,
	pid INTEGER NOT NULL,
	folder TEXT NOT NULL,
	in_engine BOOLEAN NOT NULL,
	heartbeat DOUBLE NOT NULL,
	stopped BOOLEAN NOT NULL,
	birth TEXT,
	pools TEXT,
	PRIMARY KEY (name)
);
CREATE INDEX instance_by_day ON instance (day, stamp);
CREATE INDEX instance_by_state ON instance (state);
CREATE INDEX edge_by_parent ON edge (parent);
CREATE INDEX request_by_state ON request (state);
CREATE INDEX event_by_day ON event (day);
CREATE INDEX event_by_end ON event (closed);
CREATE INDEX alert_by_state ON alert (state);
CREATE INDEX attempt_in_hand ON attempt (worker) WHERE worker <> '' AND report IS NULL;
CREATE INDEX alert_by_incident ON alert (incident);
CREATE INDEX instance_by_node ON instance (node_number, scheduled) WHERE loop IS NULL;
CREATE INDEX instance_by_loop ON instance (loop, state) WHERE loop IS NOT NULL;
CREATE UNIQUE INDEX triggered_run_by_key ON triggered_run (node_number, "key");
COMMIT;
