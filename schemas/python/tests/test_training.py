"""A real network with BatchNorm learns under a server optimiser, with no rule for its tensors."""

import torch
from sklearn.datasets import load_digits
from torch import nn

SITES, ROUNDS, HELD_OUT, BATCH = 5, 20, 360, 32


def network():
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 4 * 4, 10)),
    )


def train(model, images, labels):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for batch in torch.randperm(len(labels)).split(BATCH):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()


def test_a_cnn_with_batch_norm_learns_digits_under_fed_adam(coordinator, site, task):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    order = torch.randperm(len(labels))
    held_out, shares = order[:HELD_OUT], order[HELD_OUT:].chunk(SITES)
    model, local = network().eval(), network()
    clients = [site(f"site-{index}") for index in range(SITES)]

    variances, accuracies = [], []
    for number in range(1, ROUNDS + 1):
        base = model if number == 1 else None
        round = coordinator.start(task, number, model, base=base, rule="fedAdam")
        for client, share in zip(clients, shares, strict=True):
            current = client.current_model(task)
            local.load_state_dict(current.state_dict())
            train(local, images[share], labels[share])
            client.send(task, number, local, weight=len(share), base=current)
        result = round.complete()
        assert result.manifest.status.included == SITES
        model.load_state_dict(result.state_dict())
        variances.append(min(float(model[layer].running_var.min()) for layer in (1, 4)))
        right = model(images[held_out]).argmax(1) == labels[held_out]
        accuracies.append(float(right.float().mean()))
        print(f"round {number}: accuracy {accuracies[-1]:.3f}, least variance {variances[-1]:.5f}")

    assert min(variances) > 0
    assert accuracies[-1] > 0.9
