"""The sheets that a study has taken in, which tell a row that is added again from an equal replicate."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ridgewalk.trial import Trial


class AddedSheets:
    """`sheets` holds, for each sheet, the numbers of the trials that it had results for.

    The results that came from no recorded sheet, such as those from Python, count as one more sheet.
    """

    def __init__(self, recorded: Sequence[list[int]], trials: Iterable[Trial]) -> None:
        self._recorded = recorded
        listed = {number for sheet in recorded for number in sheet}
        others = [trial.number for trial in trials if trial.state.has_result and trial.number not in listed]
        self.sheets = [sheet for sheet in (*recorded, others) if sheet]

    def ranks(self, present: Collection[int]) -> dict[int, int]:
        """Return a rank for each trial, which is lowest where most of its sheet is `present` again."""
        order = sorted(self.sheets, key=lambda s: (sum(n in present for n in s) / len(s), len(s)))
        return {number: -place for place, sheet in enumerate(order) for number in sheet}

    def copied(self, numbers: Sequence[int | None]) -> set[int | None]:
        """Return the trials that a sheet copies. `numbers` has the stored trial, if any, of each result.

        A copy has all of an earlier sheet, begins with its last few rows, or has several rows and no new one.
        """
        held, found = set(numbers), set[int | None]()
        if len(numbers) > 1 and None not in held:
            return held
        for sheet in self.sheets:
            shared = [number for number in sheet if number in held]
            if shared == sheet or (
                len(shared) > 1 and shared == sheet[-len(shared) :] == numbers[: len(shared)]
            ):
                found.update(shared)
        return found

    def including(self, sheet: list[int]) -> list[list[int]]:
        """Return the record with a new sheet. Its excerpts are dropped, since `copied` knows them anyway."""
        held = set(sheet)
        kept = [old for old in self._recorded if old != sheet and not (len(old) > 1 and held.issuperset(old))]
        return [*kept, sheet] if sheet else kept
