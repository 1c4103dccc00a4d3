"""Parts that go with the section that carries them."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim.airframe.aircraft import Mount, Sections
from jaxsim.airframe.wings import Array
from jaxsim.math.scalars import Scalar, smoothstep


def _gone(mount: Mount, loss: Array) -> Scalar:
    return smoothstep((loss[..., mount.carrier] - mount.start) / (mount.end - mount.start))


def with_carried(sections: Sections, loss: Array) -> Array:
    """Each section's loss, with what it has lost through its carrier."""
    for mount in sections.mounts:
        if mount.sections:
            carried = np.isin(np.arange(loss.shape[-1]), mount.sections)
            gone = _gone(mount, loss)[..., None]
            loss = jnp.where(carried, 1 - (1 - loss) * (1 - gone), loss)
    return loss


def engines_left(sections: Sections, carried_loss: jax.Array) -> dict[str, Scalar]:
    """For the engines that a section carries, the share that is still there."""
    mounts = (mount for mount in sections.mounts if mount.engine)
    return {mount.engine: 1 - _gone(mount, carried_loss) for mount in mounts}
