"""The passes that settle which faults are there, their sizes and their onset."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from jaxsim.diagnose import onset
from jaxsim.diagnose.faults import STRUCTURE, suspects
from jaxsim.diagnose.model_error import with_errors
from jaxsim.estimate.estimator import (
    Estimator,
    Interval,
    Progress,
    instrument_parameters,
    lag_parameters,
)
from jaxsim.estimate.model import Subject
from jaxsim.estimate.record import Record
from jaxsim.estimate.regression import Colour, Quadratic, Regression, colour_of
from jaxsim.estimate.selection import Faults, Selection

# Shares of each number.
MODEL_ERRORS = np.array([0.0003, 0.001, 0.003, 0.01, 0.02, 0.035, 0.05, 0.08, 0.15, 0.3])
_USUAL_MODEL_ERROR = 0.05
_MOST_PASSES = 14
_USUAL_PASSES = 8
_ROUGH_PASSES = 3  # with every fault free, and without the actuators' rate limits
_ROUGH_REACH = 3.0  # of a model error in those passes, in spreads of its prior
_MOST_TEMPERINGS = 8
_SUSPICIOUS_STEP = 30.0  # χ²
_MOST_TRIAL_PASSES = 6
_SETTLED_SIZE = 0.02
_SIMPLER_SETS = 2
_TIE = 10.0  # in log probability
_CLEARLY_BETTER = 3.0  # in log probability
_LINEAR_UP_TO = 0.1  # size of a fault
_HOPELESS = 100.0  # in log probability, below the best set
_SETTLED_NOISE = 30.0
_SETTLED_MISFIT = 2.0  # χ² that a pass still gains


class Pass(NamedTuple):
    onset: Interval | None
    leftover: float  # χ² of the clearest step that is still in the residual
    leftover_node: int
    settled: bool


class Search:
    def __init__(self, subject: Subject, record: Record) -> None:
        subject, groups = with_errors(subject)
        self.suspects = suspects(subject, record)
        others = instrument_parameters(subject, record) + lag_parameters(subject, record)
        parts = [self.suspects.parameters, *groups, others]
        self.estimator = Estimator(subject, record, [each for part in parts for each in part])
        part = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        self._damage, *self._groups, _ = (part == index for index in range(len(parts)))
        self._errors, self._sizes = np.max(self._groups, 0), self.estimator.spread.copy()
        self._ranges = (self.estimator.high - self.estimator.low)[self._damage]
        self.estimator.spread[self._damage] = 10 * self._ranges  # only keeps the sums finite
        self._allow([_USUAL_MODEL_ERROR] * len(groups))
        self.chosen: Faults = frozenset()
        self._colour: Colour = []

    def _allow(self, model_errors: list[float]) -> None:
        """One for each group of the model's numbers."""
        self.model_errors = model_errors
        self.estimator.spread = self.estimator.spread.copy()  # a fork shares the old one
        for group, share in zip(self._groups, model_errors, strict=True):
            self.estimator.spread[group] = share * self._sizes[group]

    def _fork(self) -> "Search":
        other = copy.copy(self)
        other.estimator = self.estimator.fork()
        return other

    def _selection(self, misfit: Quadratic, barred: Faults = frozenset()) -> Selection:
        estimator = self.estimator
        damage = estimator.with_prior(misfit).marginal(self._damage)
        healthy = (estimator.start - estimator.values)[self._damage]
        constant = damage.at(healthy) + 2 * np.log(estimator.spread[self._errors]).sum()
        about_healthy = damage._replace(
            slope=damage.slope + damage.curvature @ healthy, constant=constant
        )
        return Selection(about_healthy, self.suspects.faults, barred)

    def _size_model_error(self, misfit: Quadratic, chosen: Faults) -> None:
        """For each group in turn, the size nearest to the root mean square of the likely ones."""
        for group in range(len(self._groups)):
            before, after, scores = self.model_errors[:group], self.model_errors[group + 1 :], []
            for size in MODEL_ERRORS:
                self._allow([*before, size, *after])
                scores.append(self._selection(misfit).exact_score(chosen))
            square = scipy.special.softmax(scores) @ MODEL_ERRORS**2
            nearest = np.abs(np.log(MODEL_ERRORS**2 / square)).argmin()
            self._allow([*before, float(MODEL_ERRORS[nearest]), *after])

    def _step(
        self, misfit: Quadratic, chosen: Faults | None, held: Sequence[int] = ()
    ) -> np.ndarray:
        """The best step with only the chosen faults there; if None, with any but in `held`."""
        estimator, held = self.estimator, list(held)
        low, high = estimator.low.copy(), estimator.high.copy()
        if chosen is None:
            low[held] = high[held] = estimator.start[held]
        else:
            low[self._damage] = high[self._damage] = estimator.start[self._damage]
            for fault in (self.suspects.faults[index] for index in chosen):
                low[fault.parameter] += fault.low
                high[fault.parameter] += fault.high
                if fault.also:
                    low[fault.also[0]] = high[fault.also[0]] = low[fault.also[0]] + fault.also[1]
        return estimator.with_prior(misfit).best_step(
            low - estimator.values, high - estimator.values
        )

    def _tempered_step(self, misfit: Quadratic) -> np.ndarray:
        """With any damage, and the log weighed down until the model's errors are plausible.

        Far from the truth, most of the misfit is the linearisation's own. That does not average
        out, so in a long log it would outweigh every prior. Mass and balance are held, since with
        them a lost tip can pass for a lost root, and the way back from there is slow.
        """
        estimator, faults = self.estimator, self.suspects.faults
        held = [fault.parameter for fault in faults if fault.name.startswith(STRUCTURE)]
        for times in range(_MOST_TEMPERINGS):
            step = self._step(misfit.scaled(0.25**times), None, held)
            reach = np.abs(estimator.values + step - estimator.start) / estimator.spread
            if reach[self._errors].max() < _ROUGH_REACH:
                break
        return step

    def _prominent(self, step: np.ndarray) -> Faults:
        """The faults that stand out when all are free: a second place to start the search."""
        departure = self.estimator.values + step - self.estimator.start
        departure = departure[self._damage] / self._ranges
        faults = self.suspects.faults
        found = {i for i, f in enumerate(faults) if abs(departure[f.parameter]) > 0.03}
        for index, fault in enumerate(faults):
            if fault.also:  # its efficiency is the fault before it
                jammed = departure[fault.also[0]] < -0.9
                found = found - {index - 1} | {index} if jammed else found - {index}
        return frozenset(found)

    def _linearise(self) -> tuple[Regression, np.ndarray]:
        """With a column more for each rival onset, if there is damage whose onset could move."""
        estimator = self.estimator
        if self.chosen:
            onsets, fill = onset.rivals(estimator)
            return estimator.linearise(len(onsets), fill), onsets
        estimator.onset = -math.inf
        return onset.first_estimate(estimator, estimator.linearise(), self._damage), np.empty(0)

    def _onset_profile(self, whole: Quadratic, onsets: np.ndarray) -> np.ndarray:
        """χ² at each rival onset. The faults' columns hold only near the present one."""
        estimator, count = self.estimator, len(self.estimator.values)
        near = np.abs(onsets - estimator.onset) < 0.1 * (
            estimator.record.time[-1] - estimator.onset
        )
        resized = ~self._damage | (estimator.values != estimator.start)
        return np.array(
            [
                estimator.with_prior(whole.given(count, count + index)).least(
                    resized if is_near else ~self._damage
                )
                for index, is_near in enumerate(near)
            ]
        )

    def _improve(self, rough: bool = False) -> Pass:
        estimator, count = self.estimator, len(self.estimator.values)
        estimator.rate_limits = not rough
        regression, onsets = self._linearise()
        whole = regression.quadratic
        misfit, timing, move = whole.first(count), None, np.zeros(len(onsets))
        if len(onsets):
            moved = int(self._onset_profile(whole, onsets).argmin())
            misfit, move[moved] = whole.given(count, count + moved), 1
        loose = self._step(misfit, None)
        self._colour = colour_of(regression.after(np.append(loose, move)))
        whole = regression.discounted(self._colour)
        misfit = whole.first(count)
        before = estimator.with_prior(misfit).constant
        if len(onsets):
            timing = onset.interval(onsets, self._onset_profile(whole, onsets), moved)
            misfit, estimator.onset = whole.given(count, count + moved), timing.estimate

        allowed = self.model_errors
        chosen = self._selection(misfit).search([frozenset(), self.chosen, self._prominent(loose)])
        gain = before - estimator.with_prior(misfit).at(step := self._step(misfit, chosen))
        if not rough:
            self._size_model_error(misfit, chosen)
        if self.model_errors != allowed:
            chosen = self._selection(misfit).search([frozenset(), chosen])
            step = self._step(misfit, chosen)
        if rough and chosen:  # choosing among faults needs a linearisation near the truth
            step = self._tempered_step(misfit)
        step = np.append(step, move)
        unsettled = estimator.take(step, noise_passes=2)
        settled = chosen == self.chosen and gain < _SETTLED_MISFIT and unsettled < _SETTLED_NOISE
        self.chosen = chosen
        residual, jacobian = regression.after(step), regression.jacobian[..., :count]
        leftover = onset.leftover_step(residual, jacobian) if not rough else (0.0, 0)
        return Pass(timing, *leftover, settled)

    def _settle(self, progress: Progress) -> Pass:
        for done in range(_MOST_PASSES):
            last = self._improve()
            progress(min(_ROUGH_PASSES + done + 1, _USUAL_PASSES) / (_USUAL_PASSES + 2))
            if last.settled:
                break
        if self.chosen and last.onset is None:  # found in the last pass, with only the scan's onset
            last = self._improve()
        self.estimator.release()
        return last

    def _try(self, regression: Regression, chosen: Faults, to_beat: float) -> Selection:
        """Refit from the present values with other faults, the onset and the noise as they are."""
        estimator, dropped, added = self.estimator, self.chosen - chosen, chosen - self.chosen
        changed = [self.suspects.faults[index] for index in dropped | added]
        # An actuator's fault changes the flight of its surface, unless a sensor holds that.
        afresh = any(fault.moves_unseen for fault in changed)
        for done in range(_MOST_TRIAL_PASSES):
            fresh = estimator.linearise() if afresh else estimator.refresh(regression, self._damage)
            misfit = fresh.discounted(self._colour)
            rival = self._selection(misfit, barred=dropped)
            self.chosen = rival.search([chosen, self.chosen - dropped])
            step = self._step(misfit, self.chosen if done else chosen)
            if afresh:
                estimator.take(step, noise_passes=0)
            else:
                estimator.values = estimator.values + step
            hopeless = rival.score(self.chosen) < to_beat - _HOPELESS * (1 if done else 10)
            still = np.abs(step[self._damage] / self._ranges).max() < _SETTLED_SIZE
            if hopeless or (still and done > afresh):
                break
        if afresh:  # two filters' likelihoods differ this much by chance, so less is a tie
            return rival.raised(float(np.clip(to_beat - rival.score(self.chosen), -_TIE, _TIE)))
        return rival

    def _moved_to_twin(self, ours: int, twin: int) -> np.ndarray:
        """The values at which the twin alone costs the control power that both now do."""
        old, new = (self.suspects.faults[index].parameter for index in (ours, twin))
        values, healthy = self.estimator.values.copy(), self.estimator.start
        left = (1 - abs(values[old] - healthy[old])) * (1 - abs(values[new] - healthy[new]))
        values[old], values[new] = healthy[old], left if healthy[new] else 1 - left
        return values

    def _twins(self) -> list[tuple[int, int]]:
        """Each large fault that is chosen, with each other that could have cost the same power."""
        departure, faults = self.estimator.values - self.estimator.start, self.suspects.faults
        large = [i for i in self.chosen if abs(departure[faults[i].parameter]) > _LINEAR_UP_TO]
        pairs = (
            (i, j) for group in self.suspects.twins for i in large if i in group for j in group
        )
        jammed = {also[0] for i in self.chosen if (also := faults[i].also)}
        return sorted({(i, j) for i, j in pairs if i != j and faults[j].parameter not in jammed})

    def _one_wing_section(self) -> list[Faults]:
        """Sets in which a neighbour of the worst wing section is the only one lost.

        A ragged edge's drag rises and falls again with the loss, so small steps cannot get there.
        """
        arms, faults, values = self.suspects.arms, self.suspects.faults, self.estimator.values
        worst = max(
            self.chosen & set(arms), key=lambda i: values[faults[i].parameter], default=None
        )
        if worst is None or len(self.chosen) < 2:
            return []
        others = {i for i in self.chosen - set(arms) if not faults[i].name.startswith(STRUCTURE)}
        beside = [i for i in arms if i != worst and arms[i] * arms[worst] > 0]
        nearest = sorted(beside, key=lambda i: abs(arms[i] - arms[worst]))[:2]
        return [frozenset(others | {index}) for index in nearest]

    def _weigh(self) -> tuple[dict[Faults, Selection], "Search | None"]:
        """Every likely set with the selection that knows it best, and any search that does better.

        Where faults multiply each other, or one takes the place of several, the step from one
        set to the other is far from linear. Such sets are refitted in their own right.
        """
        regression, values = self.estimator.linearise(), self.estimator.values
        misfit = regression.discounted(self._colour)
        selection = self._selection(misfit)
        best = selection.score(selection.search([frozenset(), self.chosen]))
        trials = [(self.chosen - {a} | {b}, self._moved_to_twin(a, b)) for a, b in self._twins()]
        others = self._one_wing_section() + selection.simpler(self.chosen, _SIMPLER_SETS)
        for chosen in dict.fromkeys(others):
            trials.append((chosen, values + self._step(misfit, chosen)))

        found, better, to_beat = dict.fromkeys(selection.scores, selection), None, best
        for chosen, start in trials:
            trial, added = self._fork(), chosen - self.chosen
            trial.estimator.values = start
            rival = trial._try(regression, chosen, best)
            trial.estimator.release()
            if added <= trial.chosen:
                near = [s for s in {*found, *rival.scores} if added <= s and rival.possible(s)]
                found |= dict.fromkeys(near if added else [trial.chosen], rival)
                if rival.score(trial.chosen) > to_beat + _CLEARLY_BETTER:
                    better, to_beat = trial, rival.score(trial.chosen)
        self.estimator.release()
        return found, better

    def from_midway(self) -> Selection:
        """For damage that starts in the middle of the log: what a healthy verdict rules out."""
        trial = self._fork()
        trial.estimator.onset = float(np.median(self.estimator.record.time))
        return trial._selection(trial.estimator.linearise().discounted(self._colour))

    def run(self, progress: Progress) -> tuple["Search", Pass, dict[Faults, Selection]]:
        """The search that came out best, its last pass, and the likely sets of faults."""
        self.estimator.rate_limits = False
        self.estimator.follow()
        for done in range(_ROUGH_PASSES):
            self._improve(rough=True)
            progress((done + 1) / (_USUAL_PASSES + 2))
        search, last = self, self._settle(progress)
        if self.chosen and last.leftover > _SUSPICIOUS_STEP:  # the onset may be stuck elsewhere
            trial = self._fork()
            trial.estimator.onset = float(self.estimator.record.time[last.leftover_node])
            trial._improve(rough=True)
            if (other := trial._settle(progress)).leftover < last.leftover / 2:
                search, last = trial, other
        found, better = search._weigh()
        if better is not None:
            search, last = better, better._settle(progress)
            found, _ = search._weigh()
        return search, last, found
