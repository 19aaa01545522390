"""A hidden Markov model: coding against non-coding DNA."""

import numpy as np
from story import Story

import bothways as bw
from bothways.models import hmm, phylogeny
from bothways.models.canvas import BLACK, ORANGE, canvas

story = Story(__doc__, data="a FASTA file of one or more sequences")
if story.options.data:
    sequences, truth = (
        [own.replace("N", "") for own in phylogeny.read(story.options.data).values()],
        None,
    )
    story.tell("The data", f"From {story.options.data}, without any N.")
else:
    rng = np.random.default_rng(8)
    truth = np.cumsum(rng.random((3, 1200)) < 1 / 150, axis=1) % 2
    compositions = np.array([[0.15, 0.35, 0.35, 0.15], [0.33, 0.17, 0.17, 0.33]])
    sequences = [
        "".join("ACGT"[rng.choice(4, p=compositions[state])] for state in own) for own in truth
    ]
    story.tell(
        "The data",
        "Three simulated sequences of 1,200 bases, in which GC-rich coding stretches alternate "
        "with AT-rich ones.",
    )

model = hmm.model(sequences, 2, "categorical")
result = story.compare(model)
estimate, path = result.mle.estimate, bw.iterate(model, steps=30)
figure, (states, climb) = canvas(1, 2, (5.2, 3.2), width_ratios=[2.4, 1])
shown = slice(len(sequences[0]))
probability = hmm.state_probabilities(estimate, sequences)[0][shown]
states.fill_between(probability.index, probability, alpha=0.4, label="probability of state 0")
states.plot(
    hmm.viterbi(estimate, sequences)[shown] == 0, color=BLACK, linewidth=1, label="Viterbi path"
)
if truth is not None:
    states.plot(
        np.where(truth[0] == 0, 1.05, np.nan), color=ORANGE, linewidth=4, label="truly coding"
    )
states.set(xlabel="position in the first sequence")
figure.legend(loc="outside upper center", ncols=3, frameon=False)
climb.plot(path["step"][1:], path["loglik"][1:], "o-", markersize=3)
climb.axhline(result.mle.loglik, color=BLACK, linestyle=":")
climb.set(xlabel="Baum-Welch step", ylabel="log-likelihood")
story.tell(
    "Finding the hidden stretches",
    """The forward algorithm sums over every path of states, and Baum-Welch climbs that likelihood.
    Viterbi gives the one best path, which skips short stretches; the probabilities show the doubt.""",
    figure=figure,
)

by_start = hmm.loglik_by_start(estimate, sequences)
with np.errstate(divide="ignore"):
    combined = np.logaddexp.reduce(by_start + np.log(estimate["start"].values), axis=1).sum()
story.tell(
    "The starting state",
    f"""Each sequence's likelihood is a weighted sum of its likelihoods from each starting state, whose
    logs are below. With the fitted weights they give {combined:.3f}, and the fit's log-likelihood is
    {result.mle.loglik:.3f}. A weighted sum is often highest at a corner, so the MLE of the start,
    {estimate["start"].values.round(2).tolist()}, tends to be certain on little evidence. The posterior
    is not.""",
    table=by_start,
)
story.finish(result)
