"""The verdict: one method's answer for one session, as the verdict file holds it.

docs/verdict.schema.json is made from these records. Positions are in mm, and negative x is the participant's left.
"""

from typing import Literal

from msgspec import field

from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.records import LocalActivity, LocalValues, Standing, Unadjusted
from bids_epiloc.features.discharges import Agreement, Discharges
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.methods.card import Card
from bids_epiloc.methods.conclusion import Alternative, Grade, Lateralisation, Pattern, Strength, VerdictName
from bids_epiloc.methods.concordance import Concordance
from bids_epiloc.preprocess.quality import Quality
from bids_epiloc.records import Record, null
from bids_epiloc.settings import Settings

LabelName = Literal["noise", "rsn", "soz", "other"]
SIDE_IN_DOUBT = "Every side given here follows the run's header: check it against the DICOM files"  # ends a note


class Displacement(Record, frozen=True):
    """How far the BOLD lies from the T1w about a place. The vector and the distance are null without a clear match."""

    vector_mm: tuple[float, float, float] | None = field(name="VectorMM")  # from tissue in the T1w to it in the BOLD
    distance_mm: float | None = field(name="DistanceMM")
    match: float

    @property
    def brief(self) -> str:
        amount = "an unknown amount" if self.distance_mm is None else f"{self.distance_mm:.1f} mm"
        return f"BOLD displaced by {amount}."

    @property
    def words(self) -> str:
        if self.vector_mm is None:
            return "How far the BOLD lies from the T1w here could not be measured: the two do not match clearly."
        ways = zip(self.vector_mm, ("left", "posterior", "inferior"), ("right", "anterior", "superior"), strict=True)
        parts = ", ".join(f"{abs(mm):.0f} {less if mm < 0 else more}" for mm, less, more in ways if abs(mm) >= 1)
        how_far = f"{self.distance_mm:.1f} mm from the T1w" + (f" ({parts})" if parts else "")
        return f"Here the BOLD lies {how_far}, which is not corrected."


class Location(Record, frozen=True, kw_only=True):
    """Where a cluster lies."""

    peak_mni: tuple[int, int, int] = field(name="PeakMNI")
    peak_t1w: tuple[float, float, float] | None = field(default=None, name="PeakT1w")
    side: str
    lobe: str
    region: str
    regions: dict[str, float] = {}  # its share in each
    volume_mm3: int = field(name="VolumeMM3")
    volume_t1w_mm3: int | None = field(default=None, name="VolumeT1wMM3")  # this and the next: findings and leads
    displacement: Displacement | None = None
    in_lesion: float | None = None  # its share in the lesion mask, if there is one


class Focus(Location, frozen=True, kw_only=True):
    """The place of a `localized` verdict, with the names of its mask files."""

    mask: str | None = None
    mask_t1w: str | None = field(default=None, name="MaskT1w")
    mask_template: str | None = None


class SpreadRecord(Location, frozen=True, kw_only=True):
    """A place that follows a candidate: how strongly, as a share of the candidate, and how much later."""

    strength: float
    lag_s: float = field(name="LagSeconds")


class ComponentName(Record, frozen=True):
    """One component of one run."""

    run: str
    component: str


class Repeatability(Record, frozen=True):
    """The share of random starts, and the number of runs, that found a candidate."""

    seeds: float | None
    runs: int
    of_runs: int


class CandidateRecord(Location, frozen=True, kw_only=True):
    """One of a method's best places. Its score runs from 0 to 1, with the threshold at 0.5."""

    rank: int
    score: float | None
    grade: Grade | None = None
    strength: Strength | None = None
    components: tuple[ComponentName, ...]
    statistic: str = "z"  # what the map of its first component holds
    repeatability: Repeatability
    reasons: tuple[str, ...]
    alternatives: tuple[Alternative, ...] | None = None
    spread: tuple[SpreadRecord, ...] | None = None
    mask: str | None = None  # the file's name, for a place on the report's first page that is not the focus
    local_activity: LocalValues | None = None  # at its peak, as ratios to the brain's mean
    agreement: Agreement | None = None  # of its first component with that run's discharges


class Preprocessing(Record, frozen=True):
    """What was done to a run that was not in an adult MNI space."""

    realigned: bool
    slice_timed: bool
    echoes: int
    route: str
    fit: float
    fit_needed: float


class RunRecord(Record, frozen=True, kw_only=True):
    """One run's part in a verdict."""

    name: str
    used: bool
    reason: str | None
    selected: tuple[str, ...]
    space: str
    decomposition: str | None
    own_decomposition: str | None
    further_decompositions: dict[str, str] = {}
    age_years: float | None
    dropped_volumes: int
    quality: Quality
    preprocessing: Preprocessing | None
    protocol: Protocol | None = None
    notes: tuple[str, ...]
    sources: tuple[str, ...]
    discharges: tuple[Discharges, ...] = ()
    events_digest: str | None = None


class ModelRecord(Record, frozen=True):
    """A model that was used."""

    id: str
    card: Card


class AppliedLabel(Record, frozen=True):
    """One of a reviewer's labels, with the component's name at the time, and the components that it now applies to."""

    run: str
    component: str
    decomposition: str
    label: LabelName
    place: str
    matched: tuple[str, ...]


class RegionSearch(Record, frozen=True, kw_only=True):
    """The highest place in a region. Heights are in SDs of the person's own map of prominence."""

    peak_mni: tuple[int, int, int] = field(name="PeakMNI")
    region: str
    height: float
    needed: float  # for a region of this size, among this many hypotheses
    p: float  # allowing for their number
    opposite: float | None  # the highest peak of the mirror image, if it has one
    rest: float  # and of all that lies outside
    searched: float  # the share of its grey matter that the scan shows


class HypothesisRecord(Record, frozen=True):
    """A place that was asked about. `neutral` is not evidence against it."""

    name: str
    support: Literal["supported", "elsewhere", "neutral"]
    evidence: str
    volume_mm3: int = field(name="VolumeMM3")
    search: RegionSearch | None  # None: it could not be searched


class Answer(Record, frozen=True, kw_only=True):
    """The part of a verdict that a review can change."""

    verdict: VerdictName
    reason: str
    pattern: Pattern | None = field(default_factory=null)
    lateralisation: Lateralisation | None = field(default_factory=null)
    focus: Focus | None
    candidates: tuple[CandidateRecord, ...]
    concordance: Concordance | None
    norms: Standing | None = None


class Verdict(Answer, frozen=True, kw_only=True):
    """One method's answer for one session."""

    format_version: int
    method: str
    participant: str
    session: str | None
    notes: tuple[str, ...]
    runs: tuple[RunRecord, ...]
    overridden: bool
    automatic: Answer | None = None
    review: tuple[AppliedLabel, ...] = ()
    hypotheses: tuple[HypothesisRecord, ...] = ()
    unadjusted: Unadjusted | None = None
    local_activity: LocalActivity | None = None
    notice: str
    settings: Settings
    models: dict[str, ModelRecord]
    version: str
    date: str | None = None  # of the analysis, as 2027-01-31
    shown_on: str | None = None
    fingerprint: str | None = None
    files: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()

    @property
    def card(self) -> Card | None:
        """The card of the method's own model."""
        return self.models[self.method].card if self.method in self.models else None

    @property
    def analysed_runs(self) -> list[RunRecord]:
        """The runs that have components."""
        return [run for run in self.runs if run.decomposition]

    @property
    def findings(self) -> list[CandidateRecord]:
        """The candidates that the verdict rests on."""
        selected = {ComponentName(run.name, component) for run in self.runs for component in run.selected}
        return [candidate for candidate in self.candidates if candidate.components[0] in selected]

    @property
    def leads(self) -> list[CandidateRecord]:
        """The candidates that are strong, but were withheld."""
        return [candidate for candidate in self.candidates if candidate.grade == "lead"]

    def grade_of(self, candidate: CandidateRecord) -> Grade:
        """Grade a candidate, also in a verdict of 0.1.0, which has no grades."""
        return "finding" if candidate in self.findings else candidate.grade or "background"

    @property
    def side_in_doubt(self) -> bool:
        """Whether a run is the mirror image of the T1w, so that one of the two headers must be wrong."""
        return any(SIDE_IN_DOUBT in note for run in self.runs for note in run.notes)

    @property
    def headline_places(self) -> list[CandidateRecord]:
        """The places that a summary shows: the first two findings, and the leads."""
        return [*self.findings[:2], *self.leads]

    @property
    def is_reviewers(self) -> bool:
        """Whether a review changed the answer itself, so that the model's error rates do not apply to it."""
        if self.automatic is None:
            return False
        peaks = [answer.focus and answer.focus.peak_mni for answer in (self, self.automatic)]
        return self.verdict != self.automatic.verdict or peaks[0] != peaks[1]

    def decompositions(self, run: RunRecord) -> dict[str, str]:
        """Give the ids of the decompositions that one of the runs rests on, by their kind."""
        named = {WHOLE_BRAIN: run.decomposition, self.method: run.own_decomposition, **run.further_decompositions}
        return {kind: identity for kind, identity in named.items() if identity}
