import pytest
import torch
from torch import nn


def test_a_state_dict_comes_back_with_its_dtypes(coordinator, site, task):
    def state(value):
        grid = torch.arange(6.0).reshape(2, 3) + value
        return {
            "transposed": grid.T.requires_grad_(),
            "bfloat16": grid.bfloat16(),
            "float16": grid.half(),
            "steps": torch.tensor(value),
            "mask": torch.tensor([True, False]),
            "empty": torch.zeros(0, 4),
        }

    round = coordinator.start(task, 1, like=state(0))
    site("a").send(task, 1, state(0))
    site("b").send(task, 1, state(2))
    result = round.complete()
    torch.testing.assert_close(result.state_dict(), state(1), rtol=0, atol=0)
    assert result.arrays["bfloat16"].dtype.name == "bfloat16"


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.emb = nn.Embedding(2, 2, _weight=torch.zeros(2, 2))
        self.head = nn.Linear(2, 2, bias=False)
        self.head.weight = self.emb.weight
        self.register_buffer("scale", torch.full((2,), 0.01))
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(3))


def trained(weight=0.0, scale=0.01):
    model = Decoder()
    model.emb.weight.data.fill_(weight)
    model.scale.fill_(scale)
    return model


@pytest.mark.parametrize(
    "view", [lambda model: model, nn.Module.state_dict], ids=["module", "dict"]
)
def test_tied_weights_count_once_and_stay_equal(view, coordinator, site, task):
    client = site("a")
    round = coordinator.start(task, 1, base=view(Decoder()), privacy={"clip_norm": 1})
    client.send(task, 1, trained(3))
    clipped = round.complete()
    assert clipped.manifest.members[0].norm == 6
    torch.testing.assert_close(clipped.state_dict(), trained(0.5).state_dict())

    privacy = {"clip_norm": 1, "noise_multiplier": 1}
    round = coordinator.start(task, 2, like=clipped, privacy=privacy)
    client.send(task, 2, trained(0.5))
    noisy, model = round.complete().state_dict(), Decoder()
    model.load_state_dict(noisy)
    assert torch.equal(noisy["emb.weight"], noisy["head.weight"])
    assert torch.equal(noisy["emb.weight"], model.head.weight)
    assert (model.head.weight != 0.5).all()
    assert torch.equal(model.mask.isneginf(), Decoder().mask.isneginf())


def test_a_buffer_of_any_name_gets_the_mean_and_a_mask_comes_through(coordinator, site, task):
    fields = {"base": Decoder()}
    for number, scales in [(1, (0.001, 0.003)), (2, (0.004, 0.008))]:
        round = coordinator.start(task, number, rule="fedAdam", **fields)
        for name, scale in zip("ab", scales, strict=True):
            site(name).send(task, number, trained(1, scale))
        assert site("c").send(task, number, trained(torch.inf)).receipt().cause == "NOT_FINITE"
        result = round.complete()
        state, fields = result.state_dict(), {"like": result}

        torch.testing.assert_close(state["scale"], torch.full((2,), sum(scales) / 2))
        assert torch.equal(state["mask"], Decoder().mask)
        assert (state["emb.weight"] < 0.5).all()  # A step of Adam's, and not the mean.


@pytest.mark.parametrize(
    ("rule", "rate", "momentum"),
    [("nesterov", 0.7, 0.9), ({"nesterov": {"learning_rate": 0.3, "momentum": 0.5}}, 0.3, 0.5)],
)
def test_nesterov_steps_as_torch_does(rule, rate, momentum, coordinator, site, task):
    torch.manual_seed(0)
    w, clients = torch.randn(50), [site("a"), site("b")]
    optimizer = torch.optim.SGD([w], lr=rate, momentum=momentum, nesterov=True)
    for number in range(1, 5):
        base = {"w": w} if number == 1 else None
        round = coordinator.start(task, number, {"w": w}, base=base, rule=rule, goal=2)
        trained = w + torch.randn(2, 50)
        for client, values, weight in zip(clients, trained, (1, 3), strict=True):
            client.send(task, number, {"w": values}, weight=weight)
        w.grad = w - (trained[0] + 3 * trained[1]) / 4
        optimizer.step()
        torch.testing.assert_close(round.result().state_dict()["w"], w)
