"""The Popcorn API's replies, cut down to what the bot uses."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_aware)]
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else str(value))]
Figures = Annotated[dict[str, Text], BeforeValidator(lambda value: value or {})]


class Reply(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)


class Output(Reply):
    """Of a compiler or of the evaluator."""

    success: bool = False
    exit_code: int | None = None
    stdout: Text = ""
    stderr: Text = ""
    duration: float | None = None


class EvaluatorOutput(Output):
    passed: bool = False
    command: Text = ""
    result: Figures = {}


class Trace(Reply):
    trace: Text = ""  # base64 on the wire; a file's name once the reply is unpacked
    download_url: str | None = None


class Evaluation(Reply):
    compilation: Output | None = None
    run: EvaluatorOutput | None = None
    profile: Trace | None = None


class System(Reply):
    gpu: Text = ""


class ProfileMetadata(Reply):
    benchmark_specs: dict[str, dict[str, Any]] | None = None
    config_sha256: str | None = None


class FullResult(Reply):
    success: bool = False
    error: Text = ""
    system: System | None = None
    runs: dict[str, Evaluation] = {}
    profile_metadata: ProfileMetadata | None = None


class ResultEvent(Reply):
    results: list[FullResult]


class ErrorEvent(Reply):
    detail: Text = ""
    status_code: int | None = None  # present for a refusal
    raw_error: Text = ""


class Diagnostics(Output):
    compilation: Output | None = None


class SubmissionRun(Reply):
    mode: str
    secret: bool = False
    passed: bool = False
    score: float | None = None
    result: Figures = {}
    diagnostics: Diagnostics | None = None


class SubmissionJob(Reply):
    status: Text = ""
    error: Text = ""


class SubmissionEntry(Reply):
    id: int
    file_name: Text = ""
    submission_time: Moment


class Submission(SubmissionEntry):
    user_id: Text = ""
    done: bool = False
    code: Text = ""
    runs: list[SubmissionRun] = []
    job: SubmissionJob | None = None

    @property
    def finished(self) -> bool:
        """`done` is set a moment before the job's verdict, so the job has the last word."""
        if self.job and self.job.status:
            return self.job.status not in ("pending", "running")
        return self.done


class StandingsRow(Reply):
    """A row of the standings."""

    submission_id: int
    rank: int
    submission_time: Moment
    submission_score: float  # seconds
    user_id: Text
    user_name: Text = ""


class SyncRemark(Reply):
    name: Text = ""
    reason: Text = ""
    error: Text = ""


class SyncReport(Reply):
    created: list[Text] = []
    updated: list[Text] = []
    skipped: list[SyncRemark] = []
    errors: list[SyncRemark] = []


def spec_text(shape: dict[str, Any]) -> str:
    """A shape as the evaluator prints it."""
    return "; ".join(f"{key}: {value}" for key, value in shape.items())
