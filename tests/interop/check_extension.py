"""Checks the extension in examples/python against NumPy in double, once pip has installed it."""

import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import weft_pipeline
from numpy.typing import NDArray

Array = NDArray[Any]

GROUPS = 3
LENGTHS = np.array([5, 0, 2])

random = np.random.default_rng(0)


def operands() -> list[Array]:
    return [random.normal(size=shape).astype("f4") for shape in [(3, 5, 12), (12, 12), 12, 12]]


def expected(x: Array, w: Array, gamma: Array, beta: Array, lengths: Array = LENGTHS) -> Array:
    groups = (x.astype("f8") @ w).reshape(*x.shape[:2], GROUPS, w.shape[1] // GROUPS)
    groups -= groups.mean(-1, keepdims=True)
    groups /= np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    live = np.arange(x.shape[1]) < lengths[:, None]
    return np.where(live[..., None], groups.reshape(*x.shape[:2], w.shape[1]) * gamma + beta, 0)


def check_forward(given: list[Array], lengths: Array = LENGTHS) -> None:
    y = weft_pipeline.pipeline(*given, lengths, GROUPS)
    np.testing.assert_allclose(y, expected(*given, lengths), atol=1e-4)


class Extension(unittest.TestCase):
    def test_each_call_reads_its_own_arrays(self) -> None:
        x, w, gamma, beta = operands()
        check_forward([x, w, gamma, beta])
        check_forward([x, w, beta, gamma], LENGTHS[::-1])
        check_forward(operands())

    def test_arguments_may_share_memory(self) -> None:
        x, w, gamma, _ = operands()
        check_forward([x, w, gamma, gamma])
        check_forward([x, w, w[3], x[0, 0]])

    def test_other_types_and_layouts_are_converted(self) -> None:
        x, w, gamma, beta = operands()
        gamma.flags.writeable = False
        check_forward([x.astype("f8"), w.T, gamma, beta[::-1]], LENGTHS.astype("i4"))

    def test_a_batch_may_be_empty(self) -> None:
        x, *rest = operands()
        check_forward([x[:0], *rest], LENGTHS[:0])
        check_forward([x[:, :0], *rest], 0 * LENGTHS)

    def test_gradients_match_central_differences(self) -> None:
        given, dy = [each.astype("f8") for each in operands()], operands()[0]
        gradients = weft_pipeline.gradients(*given[:3], LENGTHS, dy, GROUPS)
        for place, gradient in enumerate(gradients):
            step = 1e-6 * random.normal(size=gradient.shape)
            up, down = list(given), list(given)
            up[place], down[place] = given[place] + step, given[place] - step
            change = ((expected(*up) - expected(*down)) * dy).sum() / 2
            np.testing.assert_allclose((gradient * step).sum(), change, rtol=1e-3)

    def test_a_bad_call_is_an_error_and_spoils_no_later_one(self) -> None:
        x, w, gamma, beta = operands()
        for arguments, cause in [
            ((x, w, gamma[:6], beta, LENGTHS, GROUPS), r"gamma must have shape \[12\]"),
            ((x[0], w, gamma, beta, LENGTHS, GROUPS), "ranks 3 and 2"),
            ((x, w, gamma, beta, -LENGTHS, GROUPS), "length"),
            ((x, w, gamma, beta, LENGTHS, 5), "group"),
        ]:
            with self.assertRaisesRegex(weft_pipeline.Error, cause):
                weft_pipeline.pipeline(*arguments)
            check_forward(operands())

    def test_threads_may_share_a_plan(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(check_forward, [operands() for _ in range(200)]))

    def test_python_goes_on_during_a_call(self) -> None:
        x, w = np.ones((1, 4096, 3072), "f4"), np.ones((3072, 3072), "f4")
        arguments = (x, w, w[0], w[1], np.array([4096]), GROUPS, 1e-5, 1)
        worker = threading.Thread(target=weft_pipeline.pipeline, args=arguments)
        awake = [time.perf_counter()]
        worker.start()
        while worker.is_alive():
            time.sleep(0.001)
            awake.append(time.perf_counter())
        self.assertLess(np.diff(awake).max(), (awake[-1] - awake[0]) / 2)


if __name__ == "__main__":
    unittest.main()
