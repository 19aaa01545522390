from .declare import model as model
from .decoding import loglik_by_start as loglik_by_start
from .decoding import state_probabilities as state_probabilities
from .decoding import viterbi as viterbi
