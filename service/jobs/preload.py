"""What the fork server does once, so that no child has to."""

import gc

from PIL import Image

import service.cli
import service.jobs.task  # noqa: F401
from fusion.numerics.threads import one_thread_per_task
from service.logs import configure_logging, level_from_environment

configure_logging(level_from_environment())
Image.preinit()
one_thread_per_task()  # for good, or each child would start BLAS threads that only spin
gc.freeze()  # or a child's collector would copy every page that it inherits
