from .declare import model as model
from .results import choose as choose
from .results import responsibilities as responsibilities
