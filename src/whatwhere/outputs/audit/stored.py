"""What has been measured of the objects in a results folder."""

from collections.abc import Mapping

import numpy as np

from whatwhere.outputs.audit.audit import Audit, Sampler
from whatwhere.outputs.audit.inventory import Inventory
from whatwhere.outputs.audit.log import AuditLog
from whatwhere.outputs.audit.measurement import Draws, Measurement
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.reviewed import reviewed_pictures
from whatwhere.outputs.store import Store


def inventory_of(store: Store, decisions: Mapping[str, Decision]) -> Inventory:
    return Inventory(store.job, reviewed_pictures(store, decisions))


def audit_of(store: Store, decisions: Mapping[str, Decision]) -> Audit | None:
    """None if nobody has answered a question, on these objects or on earlier ones."""
    if not (store.job.classes and (book := AuditLog(store.out).book())):
        return None
    return Audit(Sampler(inventory_of(store, decisions)), book)


def against_truth(store: Store) -> Measurement | None:
    """What ``evaluate`` counted, if it had true boxes and the threshold has not moved since."""
    job = store.job
    if job.kind != "evaluate" or not job.checked or store.min_score is not None:
        return None
    found, right, true = np.array([job.checked.get(label, (0, 0, 0)) for label in job.classes]).T
    seen = np.column_stack([right, found - right, true - right])
    return Measurement.of(job.classes, Draws(found, right[None], (true - right)[None]), seen)
