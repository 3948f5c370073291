"""The parts of a verdict that norms are made from, and those that they add."""

from msgspec import field

from bids_epiloc.records import Record


class Source(Record, frozen=True):
    """A place that a method scored, and by how many log odds it passes that method's own threshold."""

    peak_mni: tuple[int, int, int] = field(name="PeakMNI")
    side: str
    margin: float


class Unadjusted(Record, frozen=True):
    """A method's places before norms, a review or an age limit were applied. Norms are made from these."""

    revisions: tuple[int, ...]  # of the code that measured them
    lowest_margin: float  # to which norms may lower the threshold
    sources: tuple[Source, ...]


class Standing(Record, frozen=True, kw_only=True):
    """How a person compares with a site's controls. Margins and thresholds are in log odds."""

    id: str  # of the norms
    controls: int  # that this person was compared with
    p: float | None  # the share of them that scored as high, counting this person; null if the scan was not judged
    threshold: float | None  # the margin that a finding needs, where controls have no source
    data_ratio: float | None  # how much more data than the controls was allowed for; 1 for none
    left_out: bool  # this person is in the norms, and was left out of them
    age_limit_lifted: bool


class LocalValue(Record, frozen=True):
    """A measure of local activity. With norms it has a z-score, which may be of either sign."""

    value: float | None
    z: float | None = None


class LocalValues(Record, frozen=True):
    """The three measures in one place."""

    alff: LocalValue = field(name="ALFF")
    falff: LocalValue = field(name="fALFF")
    reho: LocalValue = field(name="ReHo")


class LocalActivity(Record, frozen=True, kw_only=True):
    """ALFF, fALFF and ReHo. They never set the verdict."""

    asymmetry: dict[str, LocalValues]  # (left - right) / (left + right), by region
    controls: int = 0  # behind the z-scores
    adjusted_for: tuple[str, ...] = ()
    why_no_z: str | None = None  # although there are norms
