"""Two small networks of kinds that no model hub offers without a package of their own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional


def _module(forward: Callable[..., Any], **parts: Any) -> Any:
    """A module whose `forward` gets its parts, and then its input."""
    module = nn.ModuleDict(parts)
    module.forward = lambda x: forward(module, x)
    return module


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, activation: Any = nn.SiLU) -> Any:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def unet(width: int = 16, levels: int = 4, inputs: int = 3) -> Any:
    """Goes up by transposed convolutions and by bilinear resizing, in turn."""

    def twice(channels: int) -> Any:
        return nn.Sequential(
            _conv(channels, width, activation=nn.ReLU), _conv(width, width, activation=nn.ReLU)
        )

    if levels == 0:
        return twice(inputs)
    resize = nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(2 * width, width, 1))

    def forward(m: Any, x: Any) -> Any:
        skip = m.down(x)
        return m.merge(torch.cat([skip, m.up(m.inner(functional.max_pool2d(skip, 2)))], 1))

    return _module(
        forward,
        down=twice(inputs),
        inner=unet(2 * width, levels - 1, width),
        up=nn.ConvTranspose2d(2 * width, width, 2, 2) if levels % 2 else resize,
        merge=twice(2 * width),
    )


def _split_block(inputs: int, outputs: int) -> Any:
    def forward(m: Any, x: Any) -> Any:
        kept, worked = m.enter(x).chunk(2, 1)
        return m.leave(torch.cat([kept, worked, worked + m.work(worked)], 1))

    half = outputs // 2
    work = nn.Sequential(_conv(half, half), _conv(half, half))
    return _module(forward, enter=_conv(inputs, outputs, 1), work=work, leave=_conv(3 * half, outputs, 1))


def _pool_pyramid(channels: int) -> Any:
    def forward(m: Any, x: Any) -> Any:
        pooled = [x]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        return m.leave(torch.cat(pooled, 1))

    return _module(forward, leave=_conv(4 * channels, channels, 1))


def _boxes(features: Any, bins: int) -> Any:
    """Each cell's box, from a distribution over each side's distance, and its class scores."""
    batch, _, height, width = features.shape
    sides, classes = features.flatten(2).split([4 * bins, features.shape[1] - 4 * bins], 1)
    weights = sides.view(batch, 4, bins, -1).softmax(2)
    before, after = (weights * torch.arange(bins).view(1, 1, -1, 1)).sum(2).chunk(2, 1)
    rows, columns = torch.meshgrid(torch.arange(height) + 0.5, torch.arange(width) + 0.5, indexing="ij")
    centres = torch.stack([columns.flatten(), rows.flatten()])
    return torch.cat([(centres - before) / width, (centres + after) / width, classes.sigmoid()], 1)


def detector(bins: int = 16, classes: int = 80) -> Any:
    """In the style of YOLO, without its non-maximum suppression."""

    def stage(inputs: int) -> Any:
        return nn.Sequential(_conv(inputs, 2 * inputs, 3, 2), _split_block(2 * inputs, 2 * inputs))

    def head(inputs: int) -> Any:
        return nn.Sequential(_conv(inputs, 64), nn.Conv2d(64, 4 * bins + classes, 1))

    def forward(m: Any, x: Any) -> Any:
        fine = m.backbone(x)
        coarse = m.deeper(fine)
        fine = m.neck(torch.cat([functional.interpolate(coarse, scale_factor=2), fine], 1))
        return torch.cat([_boxes(m.fine_head(fine), bins), _boxes(m.coarse_head(coarse), bins)], 2)

    return _module(
        forward,
        backbone=nn.Sequential(_conv(3, 16, 3, 2), stage(16), stage(32)),
        deeper=nn.Sequential(stage(64), _pool_pyramid(128)),
        neck=_split_block(192, 64),
        fine_head=head(64),
        coarse_head=head(128),
    )
