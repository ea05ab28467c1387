import contextlib

import pytest

from service.storage.objects import Storage
from tests.fleet.servers import S3, NotInstalled, Postgres
from tests.machines import COLD, Service, Worker
from tests.programs import missing
from tests.service.conftest import pair, problem, service, strip_cube, strip_form

__all__ = ["pair", "problem", "service", "strip_cube", "strip_form"]


@pytest.fixture(scope="module")
def servers():
    try:
        database, store = Postgres(), S3()
    except NotInstalled as error:
        missing(str(error))
    with database, store:
        yield {"database": database, "object store": store}


class Fleet(contextlib.ExitStack):
    """Machines that have a database and a store in common, and no folder."""

    def __init__(self, servers, new_folder):
        super().__init__()
        self._new_folder = new_folder
        self.shared = {
            "database_url": servers["database"].new_url(),
            "storage_url": servers["object store"].new_url(),
            "heartbeat_seconds": 0.5,
            "sweep_seconds": 1,
            "tiles_per_task": 1,
            **COLD,
        }
        self.storage = Storage(new_folder(), self.shared["storage_url"])

    def api(self):
        return self.enter_context(Service(self._new_folder(), workers=0, **self.shared))

    def worker(self):
        return self.enter_context(Worker(self._new_folder(), **self.shared))

    def keeps_only_results(self, *machines):
        """The store holds nothing else, and these machines hold nothing at all."""
        kept = {key.split("/")[2] for key in self.storage.contents("jobs")}
        return kept == {"result"} and not any(machine.files() for machine in machines)


@pytest.fixture
def fleet(servers, tmp_path_factory):
    with Fleet(servers, lambda: tmp_path_factory.mktemp("machine")) as fleet:
        yield fleet
