from .declare import model as model
from .geometry import phantom as phantom
from .geometry import projector as projector
from .sinogram import read as read
