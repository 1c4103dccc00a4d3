"""One job over two processes on this machine, checked against a single device.

python experiments/distributed.py [flights] [training] [identification]

On a cluster, run a worker's lines on each machine, with the coordinator's own address.
"""

import json
import socket
import subprocess
import sys

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

import jaxsim as js
from jaxsim import learn


def flights(tourer):
    start = js.make_state(tourer, airspeed=55.0, altitude=1000.0)
    controls = js.make_controls(tourer, roll=np.linspace(-0.2, 0.2, 37))
    batch = js.rollout_batch(tourer, start, controls, steps=50, channels=["roll_rad"])
    return process_allgather(batch["roll_rad"], tiled=True)[:, -1]


def training(tourer):
    task = learn.make_task(tourer, airspeed=55.0, altitude=1000.0, base="hands_off")
    run = learn.train(task, updates=5, fleet=10, window=10, width=8)
    return np.append(run.costs, run.policy.network.decoder.weight)


def identification(tourer):
    strike = {"time": 3, "type": "control_failure", "surface": "rudder", "mode": "lost"}
    start = {"airspeed": 55, "altitude": 1000}
    scenario = js.load_scenario(
        {"aircraft": "tourer", "start": start, "duration": 8}
        | {"excitation": "multisine", "events": [strike]}
    )
    return np.array(js.identify(tourer, scenario.log(scenario.fly())).onset_s)


JOBS = {job.__name__: job for job in (flights, training, identification)}


def worker(job, address, processes, index):
    js.configure(cores=1 if processes == "1" else 2, cache=False)
    jax.config.update("jax_enable_x64", True)
    if processes != "1":
        jax.distributed.initialize(
            address, int(processes), int(index), coordinator_bind_address=address
        )
    print(json.dumps([jax.device_count(), JOBS[job](js.load_aircraft("tourer")).tolist()]))


def compared(job):
    """The results of one device, and of each of two processes with two devices."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    workers = [
        subprocess.Popen(
            [sys.executable, __file__, "--worker", job, address, *place], stdout=subprocess.PIPE
        )
        for place in ("10", "20", "21")
    ]
    try:
        outputs = [each.communicate(timeout=900)[0] for each in workers]
    finally:
        for each in workers:
            each.kill()
    return [json.loads(output.splitlines()[-1]) for output in outputs]


if __name__ == "__main__" and sys.argv[1:2] == ["--worker"]:
    worker(*sys.argv[2:])
elif __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        (_, alone), *spread = compared(name)
        assert [count for count, _ in spread] == [4, 4]
        for _, result in spread:
            np.testing.assert_allclose(result, alone, rtol=1e-5, atol=1e-9)
        print(f"{name}: {spread[0][0]} devices in two processes match one device")
