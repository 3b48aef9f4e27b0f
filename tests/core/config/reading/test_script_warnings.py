import pytest

from tests.core.config.projects import load, mistakes, nodes

SQL_FILE = "a: {sql: {connection: warehouse, file: a.sql}}"


@pytest.mark.parametrize(
    ("node", "file", "text"),
    [
        *((SQL_FILE, "a.sql", text) for text in ["", "\ufeff \r\n", "-- select 1;\n/* x */ ;"]),
        *(("a: {python: a.py}", "a.py", text) for text in ["", "#!/usr/bin/python\n\n  # print(1)\n"]),
    ],
)
def test_a_file_without_code_is_a_warning(tmp_path, node, file, text):
    (tmp_path / file).write_text(text)
    assert load(tmp_path, nodes(node)).warnings == (
        f"workflows/sales.yaml:2: {file} is empty or has only comments, so 'a' does nothing and succeeds",
    )


@pytest.mark.parametrize(
    "node", ["a: {shell: '# later'}", "a: {sql: {connection: warehouse, text: '-- later'}}"]
)
def test_a_script_of_only_comments_is_a_warning(tmp_path, node):
    (warning,) = load(tmp_path, nodes(node)).warnings
    assert warning.endswith("'a' does nothing and succeeds")


def test_validate_prints_the_warning_and_succeeds(shell):
    dawnline = shell()
    (dawnline.root / "a.sql").touch()
    load(dawnline.root, nodes(SQL_FILE))
    reply = dawnline("validate", "--json")
    assert (reply.code, len(reply.json["warnings"])) == (0, 1)


def test_a_missing_file_is_only_a_mistake(tmp_path):
    assert len(mistakes(tmp_path, nodes(SQL_FILE))) == 1


def shell_node(script):
    return nodes("a:", "  shell: " + script.replace("\n", "\n      "), "  retries: 1")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "script",
    [
        "\nextract\nload",
        "extract\nload",
        "'extract\nload'",
        '"extract\nload"',
        "\nextract \\\n--all",
        ">\ncd data\n./load.sh",
        ">-\nload a\nload b",
        ">\nload \\\n--all",
        ">\n# first\nload",
    ],
)
def test_shell_lines_that_yaml_joins_are_a_warning(tmp_path, script, line_end):
    (warning, *_) = load(tmp_path, shell_node(script).replace("\n", line_end)).warnings
    assert warning.startswith("workflows/sales.yaml:3: YAML joins the lines under `shell:`")


@pytest.mark.parametrize(
    "script",
    [
        "|\nextract\nload",
        "\nload",
        "\nextract &&\nload\n| tee log",
        "\nextract\n\nload",
        '"extract\\nload"',
        ">\nload\n--all\ndata.csv",
    ],
)
def test_shell_lines_that_mean_what_they_say_are_no_warning(tmp_path, script):
    assert load(tmp_path, shell_node(script)).warnings == ()


@pytest.mark.parametrize(("task", "key"), [("sql", "text"), ("check", "sql")])
@pytest.mark.parametrize(("line", "count"), [("select 1 from t -- all", 1), ("select '--' from t", 0)])
def test_a_comment_that_swallows_the_next_line_of_sql_is_a_warning(tmp_path, task, key, line, count):
    lines = [
        "a:",
        f"  {task}:",
        "    connection: warehouse",
        f"    {key}:",
        f"      {line}",
        "      where x = 1",
    ]
    warnings = load(tmp_path, nodes(*lines)).warnings
    assert ["a comment hides the SQL after it" in warning for warning in warnings] == [True] * count
