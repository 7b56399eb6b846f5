"""Samples a study in this process, with its chains side by side, until they converge."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.attempts import accepted_attempt
from cytoshift.composition.fit.diagnose import diagnose
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.composition.fit.sample import Draws, run_chain
from cytoshift.composition.fit.stan_data import stan_data
from cytoshift.config.composition import SamplerOptions
from cytoshift.results.composition import Diagnosis


def sample_study(
    study: Study, executable: Path, options: SamplerOptions, seed: int, cores: int
) -> tuple[Posterior, Diagnosis]:
    data = stan_data(study)
    attempts: dict[int, tuple[Posterior, Diagnosis]] = {}

    def one_chain(attempt: int, chain: int) -> Draws:
        earlier = None
        if attempt > 1:
            posterior, diagnosis = attempts[attempt - 1]
            earlier = posterior.chains[chain - 1] if diagnosis.merely_short else None
        return run_chain(
            executable, data, seed=seed, chain=chain, attempt=attempt, draws=options.draws, earlier=earlier
        )

    def failures_of(attempt: int) -> list[str]:
        with ThreadPoolExecutor(cores) as pool:
            chains = list(pool.map(lambda chain: one_chain(attempt, chain), range(1, options.chains + 1)))
        posterior = Posterior(study, chains)
        diagnosis = diagnose(posterior, attempt)
        attempts[attempt] = posterior, diagnosis
        return diagnosis.failures

    return attempts[accepted_attempt(options.max_attempts, failures_of)]
