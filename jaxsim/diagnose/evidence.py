"""How well a set of faults explains a log: its evidence, with everything else integrated out."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim.diagnose.hypotheses import Faults, as_modelled, log_prior, replaced, spreads_of, toggled
from jaxsim.diagnose.noise import Noise, fitted_noise
from jaxsim.diagnose.problem import Problem
from jaxsim.diagnose.signatures import POWERS, at_size, effect_variance, slope_factors
from jaxsim.diagnose.sizes import Sizes
from jaxsim.diagnose.terms import AXES, DAMPING
from jaxsim.diagnose.windows import Timing

MODEL_ERRORS = (0.2, 0.4, 0.8, 1.6)  # of the healthy aircraft's numbers: the evidence chooses
_MOST_PROCESS_NOISE = 1.5  # theory gives 1, and an autopilot that answers the gusts adds to it
_LEAST_LIKENESS = 0.25  # the correlation of a fault's fitted effect with its signature
_MOST_REFITS = 8


class Solution(NamedTuple):
    faults: Faults  # at their likeliest sizes
    log_evidence: float  # with the faults' prior
    sizes: Sizes
    # (channels, unknowns): the model's; then for each fault, its terms' and its strength's.
    errors: np.ndarray

    @property
    def suspects(self) -> frozenset[int]:
        return frozenset(fault.suspect for fault in self.faults)


class Remainder(NamedTuple):
    """What a solution leaves, whitened, and the directions in which it could take up more."""

    residual: np.ndarray  # (channels, windows)
    directions: np.ndarray  # (channels, windows, columns)

    def information(self, columns: np.ndarray) -> np.ndarray:
        """Of each whitened column's factor, once the solution has taken up what it can."""
        taken = self.directions.mT @ columns
        return np.maximum((columns**2).sum((0, 1)) - (taken**2).sum((0, 1)), 1e-12)

    def score(self, columns: np.ndarray) -> np.ndarray:
        return np.tensordot(self.residual, columns, 2)


class Likelihood:
    """Weighs sets of faults under one noise and one model error."""

    def __init__(self, problem: Problem, noise: Noise, model_error: float) -> None:
        self.problem = problem
        self.noise = noise
        self.model_error = model_error
        self._count = len(problem.terms.usual)
        self._prior = problem.healthy.std(model_error)
        columns = np.concatenate([problem.residual[..., None], problem.healthy.regressors], -1)
        self._healthy = noise.whitened(columns)
        self._healthy_sums = self._healthy.mT @ self._healthy
        self._constant = -noise.log_determinant / 2
        # Bounded, since an entry is as large as the log.
        self._gated_terms = functools.lru_cache(8)(self._gate_terms)

    def _gate_terms(self, timing: Timing) -> np.ndarray:
        share = self.problem.windows.share(timing)[:, None]
        return self.noise.whitened(self.problem.healthy.regressors[..., : self._count] * share)

    def _columns(self, faults: Faults) -> np.ndarray:
        """For each fault, its terms and then its signature's powers, from its onset on."""
        blocks = [self._healthy[..., :0]]
        for fault in faults:
            share = self.problem.windows.share(fault.timing)[:, None]
            signature = np.moveaxis(self.problem.signatures[fault.suspect].residual, 0, -1)
            blocks += [self._gated_terms(fault.timing), self.noise.whitened(signature * share)]
        return np.concatenate(blocks, -1)

    def _damping_pull(self, share: np.ndarray | float) -> np.ndarray:
        """(channels, terms): what a unit of each coefficient adds to the log likelihood.

        A gust raises a rate together with its acceleration, which least squares reads as less
        damping: in rough air it finds none at all. The likelihood of a path that is driven by
        noise has a further part that undoes this: half the integral of the damping, in 1/s.
        """
        terms = self.problem.terms
        integral = (
            self.problem.windows.spacing
            * ((terms.loading * terms.helix)[: terms.count] * share).sum()
        )
        pull = np.zeros_like(terms.coefficients)
        pull[DAMPING] = -self.noise.process_share * integral / terms.units[3:AXES] / 2
        return pull

    def _sums(self, faults: Faults) -> np.ndarray:
        columns = self._columns(faults)
        cross = self._healthy.mT @ columns
        sums = np.block([[self._healthy_sums, cross], [cross.mT, columns.mT @ columns]])
        # The pull is linear in the columns' factors, as their products with the residual are.
        others = self._prior.shape[1] - self._count
        slopes = [np.pad(self._damping_pull(1.0), ((0, 0), (1, others)))]
        judged = self.problem.windows.judged
        if not judged.all():
            slopes[0][:, -self._count :] = self._damping_pull(judged)
        for fault in faults:
            own = self._damping_pull(self.problem.windows.share(fault.timing))
            slopes += [own, (self.problem.signatures[fault.suspect].terms * own).sum(-1).T]
        sums[:, 0] += np.hstack(slopes)
        sums[:, :, 0] += np.hstack(slopes)
        return sums

    def _design(self, faults: Faults, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How the columns combine into the errors', the sizes' and the residual's, and the priors.

        It is linear about the faults' present sizes. A fault takes its share of a control's real
        power, so it takes that share of the model's error in that power too.
        """
        channels, healthy = self._prior.shape
        count = self._count
        unknowns = healthy + (count + 1) * len(faults)
        rows = 1 + healthy + (count + len(POWERS)) * len(faults)
        design = np.zeros((channels, rows, unknowns + len(faults) + 1))
        design[:, 0, -1] = 1
        design[:, 1 + np.arange(healthy), np.arange(healthy)] = 1
        priors = [self._prior]
        each_term = np.arange(count)
        for index, fault in enumerate(faults):
            suspect = self.problem.suspects[fault.suspect]
            signature = self.problem.signatures[fault.suspect]
            size = fault.size
            first = 1 + healthy + (count + len(POWERS)) * index
            terms = first + each_term
            powers = first + count + POWERS
            own = healthy + (count + 1) * index
            design[:, terms, each_term] = at_size(signature.shares, size)
            design[:, terms, own + each_term] = 1
            design[:, powers, own + count] = size**POWERS
            slope = np.tensordot(slope_factors(size), signature.shares, 1) * errors[:, :count]
            design[:, terms, unknowns + index] = slope
            design[:, terms, -1] = size * slope
            design[:, powers, unknowns + index] = slope_factors(size)
            design[:, powers, -1] = size * slope_factors(size) - size**POWERS
            variance = effect_variance(self.problem.terms, suspect, signature, size, fault.spread)
            strength = fault.spread.axis * suspect.modelled * (np.arange(channels) < AXES)
            priors += [np.sqrt(variance), strength[:, None]]
        prior = np.hstack(priors)
        design[..., :unknowns] *= prior[:, None]
        return design, prior

    def _step(self, faults: Faults, sums: np.ndarray, errors: np.ndarray) -> Solution:
        """One Gauss-Newton step. The log evidence is still without the sizes' bounds."""
        design, prior = self._design(faults, errors)
        unknowns = prior.shape[1]
        normal = design.mT @ sums @ design
        own = normal[:, :unknowns, :unknowns] + np.eye(unknowns)
        cross = normal[:, :unknowns, unknowns:]
        solved = np.linalg.solve(own, cross)
        reduced = (normal[:, unknowns:, unknowns:] - cross.mT @ solved).sum(0)

        low, high = np.reshape([fault.bounds(self.problem) for fault in faults], (-1, 2)).T
        suspects = [self.problem.suspects[fault.suspect] for fault in faults]
        ranges = np.array([each.high - each.low for each in suspects])
        # The second part only keeps a size that the log says nothing of from being infinite.
        precision = (reduced[:-1, :-1] + reduced[:-1, :-1].T) / 2 + np.diag(0.1 / ranges**2)
        covariance = np.linalg.inv(precision)
        sizes = Sizes(covariance @ reduced[:-1, -1], covariance, low, high)
        misfit = reduced[-1, -1] - sizes.mean @ reduced[:-1, -1]
        volume = np.linalg.slogdet(own)[1].sum() + np.linalg.slogdet(precision / (2 * np.pi))[1]
        best = sizes.likeliest()
        return Solution(
            tuple(fault._replace(size=float(x)) for fault, x in zip(faults, best, strict=True)),
            self._constant - (misfit + volume) / 2 + log_prior(self.problem, faults),
            sizes,
            prior * (solved @ np.append(-best, 1)),
        )

    def _settled(self, faults: Faults, sums: np.ndarray, errors: np.ndarray) -> Solution:
        for _ in range(4):
            found = self._step(faults, sums, errors)
            moved = [abs(a.size - b.size) for a, b in zip(faults, found.faults, strict=True)]
            faults = found.faults
            errors = found.errors
            if (moved <= 0.3 * np.sqrt(np.diag(found.sizes.covariance))).all():
                break
        return found._replace(log_evidence=found.log_evidence + found.sizes.log_mass())

    def weigh(
        self, faults: Faults, near: Solution | None = None, open_: Sequence[int] = ()
    ) -> Solution:
        """With the likeliest spread for the faults whose places are in `open_`."""
        sums = self._sums(faults)
        best = self._settled(faults, sums, self._prior * 0 if near is None else near.errors)
        if open_ and len(faults) > 1:
            found = self._settled(as_modelled(self.problem, best.faults), sums, best.errors)
            best = max(best, found, key=lambda each: each.log_evidence)
        for index in open_:
            fault = best.faults[index]
            for spread in spreads_of(self.problem, fault):
                if spread != fault.spread:
                    tried = replaced(best.faults, index, best.faults[index]._replace(spread=spread))
                    found = self._settled(tried, sums, best.errors)
                    best = max(best, found, key=lambda each: each.log_evidence)
            for tried in toggled(self.problem, best.faults, index):
                found = self._settled(tried, sums, best.errors)
                best = max(best, found, key=lambda each: each.log_evidence)
        return best

    def remainder(self, solution: Solution) -> Remainder:
        faults = solution.faults
        design, prior = self._design(faults, solution.errors)
        columns = np.concatenate([self._healthy, self._columns(faults)], -1) @ design
        scaled = np.divide(solution.errors, prior, where=prior > 0, out=np.zeros_like(prior))
        sizes = np.broadcast_to([fault.size for fault in faults], (len(prior), len(faults)))
        residual = columns[..., -1] - np.matvec(columns[..., :-1], np.hstack([scaled, sizes]))
        free = columns[..., : prior.shape[1]]
        factor = np.linalg.cholesky(free.mT @ free + np.eye(prior.shape[1]))
        return Remainder(residual, free @ np.linalg.inv(factor).mT)

    def resembles(self, solution: Solution, index: int) -> bool:
        """Whether a fault's fitted effect is like its signature, and not only within its spread."""
        share = self.problem.windows.share(solution.faults[index].timing)[:, None]
        both = [effect(self.problem, solution, index, bare) for bare in (False, True)]
        whitened = self.noise.whitened(np.stack(both, -1) * share).reshape(-1, 2)
        products = whitened.T @ whitened
        return bool(products[0, 1] >= _LEAST_LIKENESS * np.sqrt(products[0, 0] * products[1, 1]))

    def _balanced(self, solution: Solution) -> "Likelihood":
        """With the share of process noise that best leaves the aircraft its own damping."""
        without, full = (
            Likelihood(
                self.problem, self.noise._replace(process_share=np.full(3, x)), self.model_error
            )
            .weigh(solution.faults, solution)
            .errors[DAMPING]
            for x in (0.0, _MOST_PROCESS_NOISE)
        )
        share = np.clip(without / np.maximum(without - full, 1e-12), 0, 1)
        noise = self.noise._replace(process_share=_MOST_PROCESS_NOISE * share)
        return Likelihood(self.problem, noise, self.model_error)

    def refitted(self, solution: Solution) -> tuple["Likelihood", Solution]:
        """With the noise that suits this solution."""
        likelihood = self
        for _ in range(_MOST_REFITS):
            before = solution
            leverage = (likelihood.remainder(before).directions ** 2).sum(-1)
            left = leftover(likelihood.problem, before)
            noise = fitted_noise(likelihood.noise, left, leverage)
            sizes = [
                (fault.suspect, fault.size)
                for fault in sorted(before.faults, key=lambda x: x.timing)
            ]
            problem = self.problem.with_gusts(left).exact_at(sizes)
            likelihood = Likelihood(problem, noise, self.model_error)._balanced(before)
            solution = likelihood.weigh(before.faults, before)
            if abs(solution.log_evidence - before.log_evidence) < 0.5:
                break
        return likelihood, solution

    def with_model_error(self, model_error: float) -> "Likelihood":
        return Likelihood(self.problem, self.noise, model_error)


def effect(problem: Problem, solution: Solution, index: int, bare: bool = False) -> np.ndarray:
    """(channels, windows): what a fault does as fitted, were it there throughout.

    `bare` leaves out all that its spread adds to its signature.
    """
    fault = solution.faults[index]
    signature = problem.signatures[fault.suspect]
    count = len(problem.terms.usual)
    first = problem.healthy.regressors.shape[-1] + (count + 1) * index
    own = solution.errors[:, first : first + count + 1] * (not bare)
    change = own[:, :-1] + at_size(signature.shares, fault.size) * solution.errors[:, :count]
    terms = problem.healthy.regressors[..., :count]
    return (1 + own[:, -1:]) * at_size(signature.residual, fault.size) + np.matvec(terms, change)


def leftover(problem: Problem, solution: Solution) -> np.ndarray:
    """(channels, windows): the residual, less the model's errors and the faults."""
    healthy = problem.healthy.regressors.shape[-1]
    left = problem.residual - np.matvec(problem.healthy.regressors, solution.errors[:, :healthy])
    for index, fault in enumerate(solution.faults):
        left -= problem.windows.share(fault.timing) * effect(problem, solution, index)
    return left
