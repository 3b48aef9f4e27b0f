"""For every column type: a table equals itself and its own export, and one changed value never passes."""

import random
import subprocess
from itertools import combinations, count

import pytest

from tests.core.tasks.compare import column_types
from tests.servers.running import program

SEED = 20260301
PARTS = 6
NUMBERS = count()


class Tables:
    """Makes tables with an `id` and the given columns. `columns` maps a name to a type and SQL values."""

    def __init__(self, places, place, columns, setup="select 1"):
        self.places, self.place, self.columns, self.setup = places, place, columns, setup

    def make(self, rows):
        name = f"sample{next(NUMBERS)}"
        quote = "`" if self.place == "mysql" else '"'
        declared = ", ".join(f"{quote}{column}{quote} {type}" for column, (type, _) in self.columns.items())
        values = ", ".join(f"({number}, {', '.join(row)})" for number, row in enumerate(rows))
        with self.places.connect(self.place) as connection:
            cursor = connection.cursor()
            cursor.execute(self.setup)
            cursor.execute(f"create table {name} (id int, {declared})")
            cursor.execute(f"insert into {name} values {values}")
        return {"connection": self.place, "table": name}

    def with_every_value(self):
        """Return a table in which each column holds each of its values, in a seeded order."""
        chance = random.Random(SEED)
        length = max(len(values) for _, values in self.columns.values()) + 1
        padded = [values + ["null"] * (length - len(values)) for _, values in self.columns.values()]
        return self.make(zip(*(chance.sample(values, length) for values in padded), strict=True))

    def with_changes(self):
        """Return two tables, which set each value of a column against each other one, and the counts."""
        pairs = [list(combinations([*values, "null"], 2)) for _, values in self.columns.values()]
        counts = {name: len(own) for name, own in zip(self.columns, pairs, strict=True)}
        length = max(counts.values())
        padded = [own + [("null", "null")] * (length - len(own)) for own in pairs]
        before, after = ([[pair[n] for pair in row] for row in zip(*padded, strict=True)] for n in (0, 1))
        return self.make(before), self.make(after), counts


def check(compare, tables, export=None):
    table = tables.with_every_value()
    before, after, counts = tables.with_changes()
    copies = [lambda side: side] + ([export] if export else [])
    for copy in copies:
        for rule in ({"key": "id"}, {}):
            report = compare(table, copy(table), rows=rule)
            assert report.error is None, report.error
            assert report.passed, report.rows.by_column
        report = compare(before, copy(after), rows={"key": "id"})
        assert report.error is None, report.error
        assert (report.passed, report.rows.by_column) == (False, counts)


def parts(columns, number):
    """Split the columns among several tests, so that each stays quick."""
    return dict(list(columns.items())[number::PARTS])


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def duckdb_columns(places):
    columns = {f"more {type}": (type, values) for type, values in column_types.DUCKDB.items()}
    columns["more VARIANT"] = ("VARIANT", [f"({v})::variant" for v in column_types.DUCKDB["VARIANT"]])
    for name, type, *_ in places.rows("duckdb", "describe from test_all_types()"):
        distinct = places.rows("duckdb", f'select count(distinct "{name}") from test_all_types()')[0][0]
        values = [f'(select "{name}" from limits where rowid = {n})' for n in range(distinct)]
        columns[name] = (type, values)
    return columns


DUCKDB_SETUP = "create table if not exists limits as from test_all_types()"


def duckdb_export(places):
    def export(side):
        file = f"{side['table']}.csv"
        places.rows("duckdb", f"copy {side['table']} to '{places.root / file}'")
        return {"file": file}

    return export


@pytest.mark.slow
def test_every_duckdb_type_has_samples(places):
    tested = {type for type, _ in duckdb_columns(places).values()}
    with places.connect("duckdb") as connection:
        kinds = {connection.sql(f"select null::{type}").types[0].id.upper() for type in tested}
        known = {name for (name,) in connection.sql("select logical_type from duckdb_types()").fetchall()}
    assert known - kinds <= {"NULL", "TYPE"}  # No column can have these two types.


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_duckdb_types(compare, places, part):
    columns = parts(duckdb_columns(places), part)
    check(compare, Tables(places, "duckdb", columns, DUCKDB_SETUP), duckdb_export(places))


def postgres_columns():
    columns = {}
    for type, texts in column_types.POSTGRES.items():
        values = [f'{quoted(text)}::"{type}"' for text in texts]
        columns[type] = (f'"{type}"', values)
        if not type.endswith("vector") or type == "tsvector":
            columns[f"{type} array"] = (f'"{type}"[]', [f"array[{value}]" for value in values])
    columns["shapes"] = (
        "int[]",
        ["'{}'", "'{NULL}'", "'{1,2}'", "'{{1,2}}'", "'{{1},{2}}'", "'[0:1]={1,2}'"],
    )
    columns["padded"] = ("char(5)", ["''", "'a'", "' a'"])
    return columns


def postgres_export(places):
    def export(side):
        command = f"copy {side['table']} to stdout (format csv, header)"
        with places.connect("postgres") as connection, connection.cursor().copy(command) as copy:
            return places.file(b"".join(copy).decode())

    return export


def test_every_postgres_type_has_samples(places):
    places.rows("postgres", column_types.POSTGRES_OWN_TYPES)
    listing = """select typname from pg_type where typtype in ('b', 'e', 'r', 'm')
        and oid not in (select typarray from pg_type)"""
    known = {name for (name,) in places.rows("postgres", listing)}
    assert known - column_types.POSTGRES_INTERNAL <= set(column_types.POSTGRES)


@pytest.mark.parametrize("part", range(PARTS))
def test_postgres_types(compare, places, part):
    places.rows("postgres", column_types.POSTGRES_OWN_TYPES)
    check(compare, Tables(places, "postgres", parts(postgres_columns(), part)), postgres_export(places))


MARIADB_SETUP = "set sql_mode = 'ALLOW_INVALID_DATES'"
# INTO OUTFILE writes most of these as raw bytes, a FLOAT with six digits, and the quotes in JSON unescaped.
NOT_FOR_CSV = ("bit", "binary", "blob", "geometry", "point", "linestring", "polygon", "json")


def mariadb_columns():
    return {type: (type, values) for type, values in column_types.MARIADB.items()}


def mariadb_csv(places, admin):
    def export(side):
        ((folder, database),) = places.rows("mysql", "select @@tmpdir, database()")
        file = f"{folder}/{database}_{next(NUMBERS)}.csv"
        fields = """fields terminated by ',' enclosed by '"' escaped by ''"""
        admin.rows(f"select * from {database}.{side['table']} into outfile '{file}' {fields}")
        return {"file": file, "header": False, "null_as": "NULL"}

    return export


def mariadb_dump(admin, database):
    """Return a function that dumps a table, and loads the dump under another name."""
    login = ["--no-defaults", "--host", admin.host, "--port", str(admin.port), "--user", admin.user, database]

    def export(side):
        name = side["table"]
        command = [program("mariadb-dump"), *login, "--hex-blob", name]
        dump = subprocess.run(command, capture_output=True, check=True).stdout
        dump = dump.replace(f"`{name}`".encode(), f"`{name}_loaded`".encode())
        dump = dump.replace(b"'NO_AUTO_VALUE_ON_ZERO'", b"'ALLOW_INVALID_DATES'")
        subprocess.run([program("mariadb"), *login], input=dump, capture_output=True, check=True)
        return {**side, "table": f"{name}_loaded"}

    return export


def test_every_mariadb_type_has_samples(mysql_admin):
    listing = "select lower(plugin_name) from information_schema.plugins where plugin_type = 'DATA TYPE'"
    known = {name for (name,) in mysql_admin.rows(listing)}
    assert known
    assert known <= set(column_types.MARIADB)


def test_mariadb_types_against_a_csv(compare, places, mysql_admin):
    ((zone,),) = mysql_admin.rows("select timestampdiff(hour, utc_timestamp(), now())")
    compare.node = {"timezone": f"Etc/GMT{-zone:+d}"}  # The export has the server's local times.
    columns = {
        name: column
        for name, column in mariadb_columns().items()
        if name != "float" and not any(word in name for word in NOT_FOR_CSV)
    }
    check(compare, Tables(places, "mysql", columns, MARIADB_SETUP), mariadb_csv(places, mysql_admin))


def test_mariadb_types_against_a_dump(compare, places, mysql, mysql_admin):
    columns = mariadb_columns()
    single = {"float": columns.pop("float")}  # A dump also has only six digits of it.
    check(compare, Tables(places, "mysql", columns, MARIADB_SETUP), mariadb_dump(mysql_admin, mysql.database))
    check(compare, Tables(places, "mysql", single))


def test_every_mariadb_character_set(compare, places):
    """The samples are random bytes, so many are valid in the character set but unknown to Unicode."""
    chance, columns = random.Random(SEED), {}
    for name, _, _, width in places.rows("mysql", "show character set"):
        if name.startswith(("utf", "ucs")):
            values = ["'a'", "'?'", "'订'"]
        else:
            codes = {f"{chance.randint(0x81, 0xFE):02x}{chance.randint(0xA1, 0xFE):02x}" for _ in range(8)}
            tried = [f"convert(x'{code[: 2 * width]}' using {name})" for code in sorted(codes)]
            (stored,) = places.rows("mysql", f"select {', '.join(f'hex({each})' for each in tried)}")
            values = [f"x'{each}'" for each in sorted({*stored, "3F", "3F3F"} - {None})]
        columns[name] = (f"varchar(9) character set {name}", values)
    check(compare, Tables(places, "mysql", columns, MARIADB_SETUP))


def sqlite_columns(classes):
    mixes = [mix for size in range(1, len(classes) + 1) for mix in combinations(classes, size)]
    return {" and ".join(mix): ("", [value for name in mix for value in classes[name]]) for mix in mixes}


@pytest.mark.slow
def test_sqlite_storage_classes_alone_and_mixed(compare, places):
    check(compare, Tables(places, "sqlite", sqlite_columns(column_types.SQLITE_CLASSES)))


def sqlite_export(places):
    def export(side):
        query = f"select * from {side['table']}"
        command = [program("sqlite3"), "-csv", "-header", places.root / "shop.sqlite", query]
        return places.file(subprocess.run(command, capture_output=True, check=True).stdout.decode())

    return export


@pytest.mark.slow
def test_sqlite_equals_its_export(compare, places):
    """The sqlite3 program writes 15 digits of a real, ends a text at a NUL, and writes a blob as it is."""
    classes = {
        "integer": column_types.SQLITE_CLASSES["integer"],
        "real": ["0.1", "2.0", "1e22", "1.5e-7", "9e999", "-9e999"],
        "text": column_types.SQLITE_CLASSES["text"][:-1],
    }
    columns = sqlite_columns(classes) | {"blob": ("blob", ["x'61'", "x'62'"])}
    check(compare, Tables(places, "sqlite", columns), sqlite_export(places))
