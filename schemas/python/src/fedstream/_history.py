"""Makes a task's history of its manifests, or of a gateway's JSON."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from fedstream._from_proto import numbers_of, optional, time_of
from fedstream._protos import Proto, enum_name
from fedstream._reports import HistoryEntry, SiteEntry
from fedstream._tasks import round_in

_NO_SITE = SiteEntry(None, None, {}, None, {})


@dataclass(frozen=True)
class _Scored:
    """The scores that one round took, of the result of `round`."""

    round: int | None
    means: dict[str, Any]
    count: int
    sites: dict[str, SiteEntry]


class History:
    """Keeps only what the entries need, since a manifest may be large."""

    def __init__(self, with_sites: bool) -> None:
        self._with_sites = with_sites
        self._entries: dict[int, HistoryEntry] = {}
        self._scores: dict[int, _Scored] = {}
        self._best: dict[int, int | None] = {}

    def add(self, manifest: Proto) -> None:
        """In any order, and harmless to repeat."""
        round, scores = manifest.round, manifest.scores
        members = manifest.members if self._with_sites else ()
        scorers = manifest.scorers if self._with_sites else ()
        sites = {
            m.client: SiteEntry(m.weight, optional(m, "norm"), numbers_of(m.metrics), None, {})
            for m in members
        }
        self._entries[round] = HistoryEntry(
            round=round,
            code=enum_name(manifest, "code"),
            members=len(manifest.members),
            metrics=numbers_of(manifest.metrics),
            scores={},
            best=False,
            trains=not manifest.start.resolved.scores_only,
            scorers=0,
            closed_at=time_of(manifest.closed_at_ms),
            epsilon=manifest.privacy.epsilon if manifest.HasField("privacy") else None,
            message=manifest.message if self._with_sites else None,
            sites=sites if self._with_sites else None,
        )
        self._scores[round] = _Scored(
            optional(scores, "round"),
            numbers_of(scores.means),
            scores.count,
            {s.client: SiteEntry(None, None, {}, s.weight, numbers_of(s.metrics)) for s in scorers},
        )
        if manifest.HasField("study"):
            self._best[round] = optional(manifest.study, "best_round")

    def entries(self, state: Proto) -> list[HistoryEntry]:
        """Of the rounds that have ended in that state of the task."""
        last = round_in(state, "last_ended")
        entries = {round: self._entries[round] for round in sorted(self._entries) if round <= last}
        # The scores by which a study judged a result stay its scores.
        preferred_last = sorted(entries, key=lambda round: round in self._best)
        newest_scores = {self._scores[round].round: self._scores[round] for round in preferred_last}
        deleted = state.deleted_through_round if state.HasField("deleted_through_round") else -1
        studied = [round for round in entries if round in self._best and round > deleted]
        best = self._best[studied[-1]] if studied and not state.deleted else None
        spent = None  # The manifest of a round that spends nothing may not say.
        for round, entry in entries.items():
            spent = spent if entry.epsilon is None else entry.epsilon
            entry = entries[round] = replace(entry, epsilon=spent, best=round == best)
            if (scored := newest_scores.get(round)) is not None:
                entries[round] = replace(
                    entry,
                    scores=scored.means,
                    scorers=scored.count,
                    sites=None if entry.sites is None else _joined(entry.sites, scored.sites),
                )
        return list(entries.values())


def entry_of(json: dict[str, Any]) -> HistoryEntry:
    sites = json.get("sites")
    return HistoryEntry(
        round=json["round"],
        code=json["code"],
        members=json["members"],
        metrics=json["metrics"],
        scores=json["scores"],
        best=json["best"],
        trains=json["trains"],
        scorers=json["scorers"],
        closed_at=datetime.fromisoformat(_with_offset(json["closedAt"])),
        epsilon=json["epsilon"],
        message=json.get("message"),
        sites=None if sites is None else {name: _site_of(site) for name, site in sites.items()},
    )


def _with_offset(time: str) -> str:
    """Python 3.10 does not read the Z."""
    return time.replace("Z", "+00:00")


def _site_of(json: dict[str, Any]) -> SiteEntry:
    return SiteEntry(
        json["weight"], json["norm"], json["metrics"], json["scoreWeight"], json["scores"]
    )


def _joined(members: dict[str, SiteEntry], scorers: dict[str, SiteEntry]) -> dict[str, SiteEntry]:
    return members | {
        name: replace(members.get(name, _NO_SITE), score_weight=s.score_weight, scores=s.scores)
        for name, s in scorers.items()
    }
