from .alignment import read as read
from .climbing import search as search
from .declare import model as model
from .declare import simulate as simulate
from .support import Search as Search
