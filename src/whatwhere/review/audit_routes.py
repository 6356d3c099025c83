"""The audit page's routes. It shares the review's server, pictures and guards."""

from pathlib import Path
from typing import Any

from flask import Flask, render_template, request

from whatwhere.errors import UsageError
from whatwhere.jobs.amend import change_model, move_threshold
from whatwhere.outputs.folder import Results
from whatwhere.review.auditing import MEASURE, Auditing, CurrentAuditing
from whatwhere.review.learner import RUNNING, Learner
from whatwhere.review.session import CurrentSession


def add_audit(app: Flask, out: Path, session: CurrentSession, learner: Learner) -> None:
    current = CurrentAuditing(out)

    def auditing() -> Auditing:
        session()
        return current(session.edition)

    def refuse_while_learning() -> None:
        if learner.status["state"] == RUNNING:
            raise UsageError("Learn is running, and will replace the results. Wait for it to end.")

    @app.get("/audit")
    def audit_page() -> str:
        return render_template("audit.html", name=out.resolve().name)

    @app.get("/api/audit")
    def audit_overview() -> dict[str, Any]:
        return auditing().overview()

    @app.get("/api/audit/questions")
    def audit_questions() -> dict[str, Any]:
        return auditing().questions(request.args.get("goal", MEASURE))

    @app.post("/api/audit/answers")
    def audit_answer() -> dict[str, Any]:
        if not isinstance(request.json, dict):
            raise UsageError("The request holds no answer.")
        auditing().answer(request.json)
        return {}

    @app.post("/api/audit/undo")
    def audit_undo() -> dict[str, Any]:
        return {"undone": auditing().undo()}

    @app.post("/api/audit/report")
    def audit_report() -> dict[str, Any]:
        refuse_while_learning()
        Results(out).refresh()
        return {}

    @app.post("/api/audit/threshold")
    def audit_threshold() -> dict[str, Any]:
        refuse_while_learning()
        match request.json:
            case {"minScore": float() | None as min_score}:
                move_threshold(out, min_score)
                return {}
        raise UsageError("The request holds no threshold.")

    @app.post("/api/audit/model")
    def audit_model() -> dict[str, Any]:
        refuse_while_learning()
        match request.json:
            case {"to": str(name)}:
                change_model(out, name)
                return {}
        raise UsageError("The request names no model.")
