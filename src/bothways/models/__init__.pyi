from . import linkage as linkage
from . import repertoire as repertoire
