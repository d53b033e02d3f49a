import pytest
from browsers import browser  # noqa: F401
from serving import Server


@pytest.fixture(scope="package")
def server(world, tmp_path_factory):
    running = Server(world.spec_file, tmp_path_factory.mktemp("workbench")).start()
    running.open()  # the first reading loads the models
    yield running
    running.kill()
