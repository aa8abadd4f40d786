"""Getting an R, running it, and the R side of each reference."""

from r_bridge.choice import RChoice
from r_bridge.errors import RError, RSetupError
from r_bridge.sessions import Reply, RSession, session, session_apart

__all__ = ["RChoice", "RError", "RSession", "RSetupError", "Reply", "session", "session_apart"]
