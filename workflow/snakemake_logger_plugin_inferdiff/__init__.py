"""Snakemake finds a logger plugin by its package's name. This one tells `inferdiff` how many jobs are done."""

from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from inferdiff.errors import JOBS_PREFIX, tell


class LogHandler(LogHandlerBase):
    writes_to_stream = writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def emit(self, record: LogRecord) -> None:
        fields = vars(record)
        if fields.get("event") == LogEvent.PROGRESS:
            tell(JOBS_PREFIX, f"{fields['done']} {fields['total']}")
