from .canonical import canonical_json as canonical_json
from .hash_writer import HashWriter as HashWriter
from .impl import write_impl as write_impl
from .recorder import Recorder as Recorder
from .recorder import complete as complete
from .recorder import partial as partial
from .recorder import unmodelled as unmodelled
