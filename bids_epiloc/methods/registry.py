"""The methods by name."""

from bids_epiloc.methods.base import Method
from bids_epiloc.methods.cnn import Cnn
from bids_epiloc.methods.epik import Epik
from bids_epiloc.methods.epiloc import Epiloc
from bids_epiloc.methods.hunyadi import Hunyadi

METHODS: dict[str, type[Method]] = {"epiloc": Epiloc, "hunyadi": Hunyadi, "epik": Epik, "cnn": Cnn}
