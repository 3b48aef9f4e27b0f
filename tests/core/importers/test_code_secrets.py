import json

import pytest

from dawnline.core.importers.credentials import Credentials
from dawnline.core.importers.flowspec.code_secrets import conceal_code


@pytest.mark.parametrize(
    ("extension", "code"),
    [
        (".sh", "mysql -h db \\\n  -uroot -phunter2 shop"),
        (".sh", "# old password: hunter2\ntrue"),
        (".sh", "PASSWORD=hunter2\n./login hunter2"),
        (".sh", "ossutil ls -i LTAI0123456789abcdef -k hunter2hunter2hunter2"),
        (".py", "conf['db_password'] = 'hunter2'"),
        (".py", "connect(host='db', passwd=\"hunter2\")"),
        (".py", "conf = {'token': 'hunter2'}  # it's password=hunter2"),
        (".py", "x = os.getenv('API_KEY', 'hunter2')"),
        (".py", "o = ODPS('LTAI0123456789abcdef', 'hunter2hunter2hunter2')"),
        (".py", "engine = create_engine('mysql://etl:hunter2@db/shop')"),
        (".sql", "set fs.oss.accessKeySecret=hunter2;\nselect 1"),
        (".sql", "create user etl identified by 'hunter2'"),
        (".sql", "create table t (a int) with ('jdbc.password' = 'hunter2')"),
        (".sql", "select dblink('host=db password=hunter2', 'select 1')"),
        (".json", json.dumps({"reader": {"accessKey": "hunter2"}})),
        (".json", json.dumps({"reader": json.dumps({"password": "hunter2"})})),
        (".txt", "spark-submit --conf spark.hadoop.fs.oss.accessKeySecret=hunter2 a.jar"),
    ],
)
def test_a_secret_is_found_in_each_language(extension, code):
    assert "hunter2" not in conceal_code(code, extension, Credentials())


@pytest.mark.parametrize(
    ("extension", "code"),
    [
        (".sh", 'TOKEN=$(cat t)\nTOKEN_COUNT=25\nmysql shop <a.sql\nmkdir -pv a\necho "on a.token=b.token"'),
        (".py", "connect(password=password)\nif token == 'end': x = input('Password: ') + 'a'"),
        (".py", "q = 'where token=%s'; u = f'pg://etl:{password}@db'; password = '${pw}'"),
        (".sql", "select * from a join b on a.secret=b.secret where token='the' and url like '%token=%'"),
        (".sql", "update words set token='it''s'; set odps.sql.allow.fullscan=true;"),
    ],
)
def test_code_that_only_speaks_of_secrets_is_left_as_it_is(extension, code):
    assert conceal_code(code, extension, Credentials()) == code


def test_pwd_is_a_password_unless_it_is_a_folder():
    concealed = conceal_code("pwd=hunter2 PWD=/srv", ".sh", Credentials())
    assert concealed == "pwd=${env:PASSWORD} PWD=/srv"
