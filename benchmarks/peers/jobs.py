"""A job that any engine can be given: the names of its parts, and the values of their variables."""

import dataclasses
import os
import string
import uuid
from pathlib import Path

HERE = Path(__file__).resolve().parent

# Engines spell one choice differently, so some choices are several variables.
DEFAULTS: dict[str, object] = {
    "lanes": 2,
    "interval": 10_000,
    "mode": "BATCH",
    "bound": "latest-offset",
    "semantics": "AT_LEAST_ONCE",
    "guarantee": "at-least-once",
    "state_bytes": 1 << 30,
    # For the JVM peers only.
    "fetch_bytes": 4 << 20,
    "poll_records": 5000,
    "linger": 20,
    "network_memory": "64 mb",
}
ENDLESS = {"mode": "STREAMING", "bound": "unbounded"}
EXACTLY_ONCE = {"semantics": "EXACTLY_ONCE", "guarantee": "exactly-once"}


@dataclasses.dataclass(frozen=True)
class Job:
    """Each part is a file in the engine's folder, less its suffix. The part `settings` comes before them."""

    parts: tuple[str, ...]
    variables: dict[str, object] = dataclasses.field(default_factory=dict)
    until: int | None = None  # The records after which our streaming job is stopped. A peer's is bounded, and ends.

    def into(self, sink: str, **variables: object) -> "Job":
        return dataclasses.replace(self, parts=(*self.parts, sink), variables=self.variables | variables)

    def write(self, engine_folder: str, suffix: str, scratch: Path) -> Path:
        """Writes the script of one run, into a new folder that the run may use."""
        run = f"bench_{uuid.uuid4().hex[:8]}"
        folder = scratch / run
        folder.mkdir()
        values = DEFAULTS | {"brokers": os.environ["KAFKA_BOOTSTRAP"], "run": run, "folder": folder} | self.variables
        text = "\n".join((HERE / engine_folder / f"{part}{suffix}").read_text() for part in ("settings", *self.parts))
        script = folder / f"{run}{suffix}"
        script.write_text(string.Template(text).substitute(values))
        return script
