"""An evolutionary tree from aligned DNA: bootstrap support beside posterior probability."""

from story import Story

import bothways as bw
from bothways.models import phylogeny

story = Story(
    __doc__,
    data="aligned DNA in FASTA",
    substitution={"default": "HKY+G4", "help": "JC69, HKY or GTR, with +G4 for gamma rates"},
)
TRUTH = (
    "(outgroup:0.3,((fox:0.06,wolf:0.05):0.05,bear:0.1):0.012,"
    "((cat:0.04,lynx:0.05):0.06,civet:0.12):0.03);"
)
alignment = story.options.data or phylogeny.simulate(
    TRUTH, 600, rates=(1, 4, 1, 1, 4, 1), gamma_shape=0.8, random_seed=2
)
origin = f"600 sites simulated under HKY (kappa 4, gamma shape 0.8) on the made-up tree {TRUTH}"
story.tell("The data", f"From {story.options.data}." if story.options.data else origin)

found = phylogeny.search(alignment, story.options.substitution, random_seed=story.options.seed)
(story.options.out / "tree.nwk").write_text(found.tree + "\n")
story.tell(
    "The tree",
    f"""Neighbour joining gives a first tree, and NNI and SPR moves improve it to a log-likelihood of
    {found.loglik:.2f}. Bootstrap support is how often a branch would win in resampled sites. Posterior
    probability is the belief in it, if the model is right, and is usually the bolder. Both are over
    {len(found.candidates)} candidates: the best trees met, and the best one's neighbours.""",
    table=found.support,
    figure=found.plot(),
)

result = story.compare(phylogeny.model(alignment, found.tree, story.options.substitution))
shortest = [f"length[{name}]" for name in found.support["length"].nsmallest(2).index]
story.tell(
    "Short branches",
    """Few substitutions fall on a short branch, so its likelihood is skewed, and its MLE may be exactly
    0. The posterior mean is then the longer.""",
    figure=bw.plot_belief(result, shortest or None),
)
story.finish(result)
