from .alignment import read as read
from .declare import model as model
from .declare import simulate as simulate
from .search import search as search
from .support import Search as Search
