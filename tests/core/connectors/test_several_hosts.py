import socket

import pytest

from tests.servers.running import HOST


@pytest.mark.slow
def test_a_check_reaches_the_last_postgres_host_when_the_others_are_silent(shell, postgres):
    with socket.create_server((HOST, 0)) as silent:
        others = f"{HOST}:{silent.getsockname()[1]}," * 2
        url = postgres.url.replace(f"@{HOST}", f"@{others}{HOST}")
        dawnline = shell(
            "a: {check: {connection: w, sql: select 1, probe_timeout: 12s}}",
            f"connections: {{w: {{type: postgres, url: '{url}'}}}}",
        )
        assert dawnline.json("check", "a")["ready"] is True
