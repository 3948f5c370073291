"""--reports-only: the reports again, from the outputs alone."""

import logging
from pathlib import Path

from bids_epiloc.derivatives.group import tabled
from bids_epiloc.derivatives.staging import staging
from bids_epiloc.errors import MissingInputError
from bids_epiloc.export.melodic import export_melodic
from bids_epiloc.inputs.names import session_stem
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.report.group import write_group_report
from bids_epiloc.report.participant import write_report
from bids_epiloc.workflow.cohort import read_cohort
from bids_epiloc.workflow.progress import progress

log = logging.getLogger(__name__)


def rebuild_reports(output: Path, level: str, filters: Filters, export: bool) -> int:
    if level == "group":
        if not tabled(output):
            raise MissingInputError(f"{output} holds no group tables. Run the group level without --reports-only.")
        log.info("Wrote %s", write_group_report(output))
        return 0
    verdicts = [verdict for group in read_cohort(output, filters, ()).values() for verdict in group]
    sessions = dict.fromkeys((verdict.participant, verdict.session) for verdict in verdicts)
    for participant, session in progress(sessions, len(sessions), "reports"):
        with staging(output, participant):
            log.info("Wrote %s", write_report(output, session_stem(participant, session)))
    for verdict in verdicts if export else []:
        export_melodic(output, verdict)
    return 0
