"""What the end-to-end tests share. The fixtures that hand these out are in conftest.py."""

from .database import Database
from .engine import ROOT, Engine, Process, Result
from .faults import FaultyEngine
from .files import read_json_lines, write_json_lines
from .kafka import Kafka
from .proxy import Proxy
from .servers import server_setting, unique_name
from .waiting import wait_until

__all__ = [
    "ROOT",
    "Database",
    "Engine",
    "FaultyEngine",
    "Kafka",
    "Process",
    "Proxy",
    "Result",
    "read_json_lines",
    "server_setting",
    "unique_name",
    "wait_until",
    "write_json_lines",
]
