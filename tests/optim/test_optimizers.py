import copy
import json
import subprocess
import sys

import pytest
import torch
from helpers import ROOT, bits

from evorun.config.schema import Schedule
from evorun.optim import SGD, AdamDelta, ClipUp, Ranger, adam_delta
from evorun.optim.fused import FUSED_FROM

VECTORS = json.loads((ROOT / "tests/data/optimizer_vectors.json").read_text())
EVERYTHING = {"swa": True, "adabelief": True, "gradient_centralization": True, "weight_decay": 0.1}
MAKERS = [
    ClipUp,
    lambda params: Ranger(params, lr=0.05, **EVERYTHING),
    lambda params: AdamDelta(params, lr=0.05, nesterov=True),
    lambda params: SGD(params, lr=0.05, momentum=0.9, weight_decay=0.1),
]


def start(dtype=torch.float64):
    return [torch.tensor(values, dtype=dtype, requires_grad=True) for values in VECTORS["params"]]


def advance(optimizer, params, steps):
    for step in steps:
        for parameter, grad in zip(params, VECTORS["grads_by_step"][step], strict=True):
            parameter.grad = torch.tensor(grad, dtype=parameter.dtype)
        optimizer.step()


def assert_near(params, expected, tolerance):
    for parameter, values in zip(params, expected, strict=True):
        torch.testing.assert_close(
            parameter.detach(), torch.as_tensor(values, dtype=parameter.dtype), atol=tolerance, rtol=0
        )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: case["name"])
def test_reference_vectors(case, dtype):
    params, tolerance = start(getattr(torch, dtype)), VECTORS["suggested_atol"][dtype]
    optimizer = {"ranger": Ranger, "adam_delta": AdamDelta}[case["optimizer"]](params, **case["options"])
    done = 0
    for step in VECTORS["steps"]:
        advance(optimizer, params, range(done, step))
        done, expected = step, case["expected"][str(step)]
        if case["options"].get("swa"):
            with optimizer.averaged_parameters():
                assert_near(params, expected["swa"], tolerance)
        assert_near(params, expected["params"], tolerance)


@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        (SGD, torch.optim.SGD, {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.1}),
        (lambda p, **o: Ranger(p, lookahead=False, **o), torch.optim.RAdam, {"lr": 0.1, "betas": (0.9, 0.98)}),
    ],
)
def test_agrees_with_torch_under_groups_and_a_scheduler(ours, theirs, options):
    results = []
    for make in (ours, theirs):
        params = start()
        optimizer = make([{"params": params[:1], "lr": 0.3}, {"params": params[1:]}], **options)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        for step in range(20):
            advance(optimizer, params, [step])
            scheduler.step()
        results.append([parameter.detach() for parameter in params])
    assert_near(*results, 1e-12)


@pytest.mark.parametrize("make", MAKERS)
def test_state_dict_resumes_in_mid_lookahead(make):
    whole, first = start(), start()
    advance(make(whole), whole, range(20))
    optimizer = make(first)
    advance(optimizer, first, range(8))
    second = [parameter.detach().clone().requires_grad_() for parameter in first]
    resumed = make(second)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    advance(resumed, second, range(8, 20))
    assert bits([p.detach() for p in second]) == bits([p.detach() for p in whole])


@pytest.mark.parametrize("make", MAKERS)
def test_closure_runs_gradients_stay_and_unused_tensors_are_skipped(make):
    used, unused, _ = start()
    before, optimizer = used.detach().clone(), make([used, unused])

    def closure():
        loss = used.square().sum()
        loss.backward()
        return loss

    assert optimizer.step(closure) == before.square().sum()
    assert torch.equal(used.grad, 2 * before)
    assert not torch.equal(used, before)
    assert torch.equal(unused, start()[1])
    assert unused not in optimizer.state


@pytest.mark.parametrize("make", MAKERS)
def test_sparse_gradients_are_refused(make):
    parameter = torch.zeros(3, requires_grad=True)
    parameter.grad = torch.ones(3).to_sparse()
    with pytest.raises(RuntimeError, match="sparse"):
        make([parameter]).step()


HALVES = pytest.mark.parametrize("half", [torch.bfloat16, torch.float16], ids=str)


@HALVES
@pytest.mark.parametrize("make", MAKERS)
def test_half_precision_weights_are_float32s_rounded_also_after_loading(make, half):
    generator = torch.Generator().manual_seed(0)
    narrow = torch.randn(4, 5, generator=generator).to(half)
    wide = narrow.float()
    ours, reference = make([narrow]), make([wide])
    for step in range(60):
        narrow.grad = (1e-3 * torch.randn(4, 5, generator=generator)).to(half)
        wide.grad = narrow.grad.float()
        ours.step(), reference.step()
        assert torch.equal(narrow, wide.to(half))
        if step % 7 == 0:
            saved, ours = ours.state_dict(), make([narrow])
            ours.load_state_dict(saved)


@HALVES
def test_the_mean_of_half_precision_weights_does_not_stall(half):
    weight, path = torch.zeros(1, dtype=half), [0.0] * 300 + [2.0] * 2700
    weight.grad = torch.zeros_like(weight)
    optimizer = Ranger([weight], lr=0, lookahead=False, swa=True)
    for step, value in enumerate(path):
        weight.fill_(value)
        optimizer.step()
        if step % 100 == 0:
            optimizer.load_state_dict(optimizer.state_dict())
    with optimizer.averaged_parameters():
        assert weight == torch.tensor(path).mean().to(half)
    assert weight == 2


def test_adam_delta_takes_a_half_precision_gradient_with_float32_moments():
    grad = torch.tensor([0.0, 1e-4, -3.0], dtype=torch.float16)
    narrow, wide = (adam_delta(given, *torch.zeros(2, 3), 1) for given in (grad, grad.float()))
    assert torch.equal(narrow, wide)


@pytest.mark.parametrize(
    ("shape", "moves"), [((3, 1), True), ((3, 1, 1, 1), True), ((1, 3), False), ((3, 1, 2), False)]
)
def test_centralisation_removes_a_shared_gradient_but_from_rows_of_one(shape, moves):
    weight = torch.zeros(shape)
    weight.grad = torch.ones(shape)
    Ranger([weight], gradient_centralization=True).step()
    assert torch.equal(weight != 0, torch.full(shape, moves))


def test_no_step_while_the_average_is_swapped_in():
    params = start()
    optimizer = Ranger(params, swa=True)
    advance(optimizer, params, range(3))
    before = bits([p.detach() for p in params])
    with pytest.raises(RuntimeError, match="swapped in"), optimizer.averaged_parameters():
        optimizer.step()
    assert bits([p.detach() for p in params]) == before


@pytest.mark.parametrize("bad", [{"lookahead_steps": 0}, {"lookahead_alpha": 1.5}, {"betas": (1, 0.9)}, {"lr": -1}])
def test_ranger_refuses_bad_options(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Ranger(start(), **bad)


@pytest.mark.parametrize(
    ("bad", "word"), [({"step": 0}, "step"), ({"betas": (0.9, 1)}, "betas"), ({"m": torch.zeros(2)}, "shape")]
)
def test_adam_delta_refuses_bad_arguments(bad, word):
    with pytest.raises(ValueError, match=word):
        adam_delta(**{"grad": torch.ones(3), "m": torch.zeros(3), "v": torch.zeros(3), "step": 1, **bad})


@pytest.mark.parametrize(("dtype", "nesterov"), [(torch.float32, False), (torch.float64, True)])
def test_fused_adam_delta_equals_the_small_tensor_path(dtype, nesterov):
    size = FUSED_FROM + 3
    grads = torch.randn(3, size, dtype=dtype, generator=torch.Generator().manual_seed(0))
    whole, halves = torch.zeros(2, size, dtype=dtype), torch.zeros(2, size, dtype=dtype)
    for step, grad in enumerate(grads, 1):
        fused = adam_delta(grad, *whole, step, lr=0.1, nesterov=nesterov)
        parts = zip(grad.chunk(2), halves[0].chunk(2), halves[1].chunk(2), strict=True)
        torch.testing.assert_close(
            fused, torch.cat([adam_delta(*part, step, lr=0.1, nesterov=nesterov) for part in parts])
        )
    torch.testing.assert_close(whole, halves)


@pytest.mark.parametrize("options", [{}, {"rectified": False}, {**EVERYTHING, "decoupled_weight_decay": True}])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_fused_ranger_equals_the_small_tensor_path(options, dtype):
    generator = torch.Generator().manual_seed(0)
    shapes = [(FUSED_FROM // 200, 101), (FUSED_FROM // 200, 103), (3,)]
    together = [torch.randn(shape, dtype=dtype, generator=generator).requires_grad_() for shape in shapes]
    apart = [parameter.detach().clone().requires_grad_() for parameter in together]
    optimizers = [Ranger(group, lr=0.05, **options) for group in (together, *([one] for one in apart))]
    for _ in range(13):
        for ours, theirs in zip(together, apart, strict=True):
            ours.grad = theirs.grad = torch.randn(ours.shape, dtype=dtype, generator=generator)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(together, apart)


def test_a_fused_step_is_torchs_radam_and_autograd_knows_of_it():
    grads = torch.randn(9, FUSED_FROM + 1, generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.ones(FUSED_FROM + 1, requires_grad=True) for _ in range(2))
    stale = ours.square().sum()
    optimizers = Ranger([ours], lr=0.05, lookahead=False), torch.optim.RAdam([theirs], lr=0.05)
    for grad in grads:
        ours.grad = theirs.grad = grad
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
    with pytest.raises(RuntimeError, match="inplace"):
        stale.backward()


def test_using_an_optimizer_does_not_import_dynamo():
    code = """
import sys, torch
from evorun.optim import Ranger
optimizer = Ranger([torch.zeros(1, requires_grad=True)])
optimizer.step(), optimizer.zero_grad(), optimizer.load_state_dict(optimizer.state_dict())
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("shape", "scheduler"),
    [
        ("linear", lambda o: torch.optim.lr_scheduler.LinearLR(o, 1.0, 0.1, 10)),
        ("cosine", lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 10, 0.1)),
        ("exponential", lambda o: torch.optim.lr_scheduler.ExponentialLR(o, 0.1**0.1)),
    ],
)
def test_schedules_follow_torch_and_then_hold(shape, scheduler):
    optimizer = SGD(start(), lr=1.0)
    theirs, ours = scheduler(optimizer), Schedule(shape=shape, generations=10, final=0.1)
    for done in range(11):
        assert ours.factor(done) == pytest.approx(theirs.get_last_lr()[0])
        optimizer.step()
        theirs.step()
    assert ours.factor(1000) == pytest.approx(0.1)
