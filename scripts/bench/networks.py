"""Networks of kinds that no model hub offers without a package of their own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torchvision
from torch import nn
from torch.nn import functional


def _module(forward: Callable[..., Any], **parts: Any) -> Any:
    """A module whose `forward` gets its parts, and then its input."""
    module = nn.ModuleDict(parts)
    module.forward = lambda x: forward(module, x)
    return module


def _conv(
    inputs: int,
    outputs: int,
    kernel: int = 3,
    stride: int = 1,
    activation: Any = nn.SiLU,
    norm: Any = nn.BatchNorm2d,
) -> Any:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, norm(outputs), activation())


def unet(
    width: int = 16, levels: int = 4, inputs: int = 3, activation: Any = nn.ReLU, norm: Any = nn.BatchNorm2d
) -> Any:
    """Goes up by transposed convolutions and by bilinear resizing, in turn."""

    def twice(channels: int) -> Any:
        return nn.Sequential(*(_conv(c, width, activation=activation, norm=norm) for c in (channels, width)))

    if levels == 0:
        return twice(inputs)
    resize = nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(2 * width, width, 1))

    def forward(m: Any, x: Any) -> Any:
        skip = m.down(x)
        return m.merge(torch.cat([skip, m.up(m.inner(functional.max_pool2d(skip, 2)))], 1))

    return _module(
        forward,
        down=twice(inputs),
        inner=unet(2 * width, levels - 1, width, activation, norm),
        up=nn.ConvTranspose2d(2 * width, width, 2, 2) if levels % 2 else resize,
        merge=twice(2 * width),
    )


def unet_groupnorm(width: int = 16, groups: int = 8, classes: int = 2) -> Any:
    body = unet(width, activation=nn.SiLU, norm=lambda channels: nn.GroupNorm(groups, channels))
    return nn.Sequential(body, nn.Conv2d(width, classes, 1))


def deeplab() -> Any:
    """DeepLabV3 on MobileNetV3-Large, with the one output that inference uses."""
    whole = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return _module(lambda m, x: m.whole(x)["out"], whole=whole)


def _split_block(inputs: int, outputs: int, depth: int = 1, residual: bool = True) -> Any:
    """YOLOv8's C2f: half the channels go through `depth` bottlenecks, and every result is concatenated."""

    def forward(m: Any, x: Any) -> Any:
        parts = list(m.enter(x).chunk(2, 1))
        for work in m.work:
            parts.append(parts[-1] + work(parts[-1]) if residual else work(parts[-1]))
        return m.leave(torch.cat(parts, 1))

    half = outputs // 2
    work = nn.ModuleList(nn.Sequential(_conv(half, half), _conv(half, half)) for _ in range(depth))
    enter, leave = _conv(inputs, outputs, 1), _conv((2 + depth) * half, outputs, 1)
    return _module(forward, enter=enter, work=work, leave=leave)


def _pool_pyramid(channels: int, outputs: int) -> Any:
    def forward(m: Any, x: Any) -> Any:
        pooled = [x]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        return m.leave(torch.cat(pooled, 1))

    return _module(forward, leave=_conv(4 * channels, outputs, 1))


def _stage(inputs: int, depth: int = 1) -> Any:
    return nn.Sequential(_conv(inputs, 2 * inputs, 3, 2), _split_block(2 * inputs, 2 * inputs, depth))


def _cell_centres(height: int, width: int) -> Any:
    centres = [torch.arange(extent, dtype=torch.float32) + 0.5 for extent in (height, width)]
    rows, columns = torch.meshgrid(*centres, indexing="ij")
    return torch.stack([columns.flatten(), rows.flatten()])


def _boxes(features: Any, bins: int) -> Any:
    """Each cell's box, from a distribution over each side's distance, and its class scores."""
    batch, _, height, width = features.shape
    sides, classes = features.flatten(2).split([4 * bins, features.shape[1] - 4 * bins], 1)
    weights = sides.view(batch, 4, bins, -1).softmax(2)
    before, after = (weights * torch.arange(bins).view(1, 1, -1, 1)).sum(2).chunk(2, 1)
    centres = _cell_centres(height, width)
    return torch.cat([(centres - before) / width, (centres + after) / width, classes.sigmoid()], 1)


def detector(bins: int = 16, classes: int = 80) -> Any:
    """In the style of YOLO, without its non-maximum suppression."""

    def head(inputs: int) -> Any:
        return nn.Sequential(_conv(inputs, 64), nn.Conv2d(64, 4 * bins + classes, 1))

    def forward(m: Any, x: Any) -> Any:
        fine = m.backbone(x)
        coarse = m.deeper(fine)
        fine = m.neck(torch.cat([functional.interpolate(coarse, scale_factor=2), fine], 1))
        return torch.cat([_boxes(m.fine_head(fine), bins), _boxes(m.coarse_head(coarse), bins)], 2)

    return _module(
        forward,
        backbone=nn.Sequential(_conv(3, 16, 3, 2), _stage(16), _stage(32)),
        deeper=nn.Sequential(_stage(64), _pool_pyramid(128, 128)),
        neck=_split_block(192, 64),
        fine_head=head(64),
        coarse_head=head(128),
    )


def _yolov8_head(widths: Sequence[int], strides: Sequence[int], bins: int, classes: int) -> Any:
    """Decodes all levels at once, to [batch, 4 + classes, cells]: each box's centre and size, and scores."""

    def branch(inputs: int, hidden: int, outputs: int) -> Any:
        return nn.Sequential(_conv(inputs, hidden), _conv(hidden, hidden), nn.Conv2d(hidden, outputs, 1))

    def forward(m: Any, levels: Any) -> Any:
        found = [torch.cat([m.sides[i](x), m.scores[i](x)], 1) for i, x in enumerate(levels)]
        sides, scores = torch.cat([x.flatten(2) for x in found], 2).split([4 * bins, classes], 1)
        batch, _, cells = sides.shape
        distances = m.mean(sides.view(batch, 4, bins, cells).transpose(1, 2).softmax(1))
        before, after = distances.view(batch, 4, cells).chunk(2, 1)
        centres = torch.cat([_cell_centres(*x.shape[2:]) for x in levels], 1)
        scale = torch.cat([torch.full([x[0, 0].numel()], s) for x, s in zip(levels, strides, strict=True)])
        low, high = centres - before, centres + after
        return torch.cat([torch.cat([(low + high) / 2, high - low], 1) * scale, scores.sigmoid()], 1)

    mean = nn.Conv2d(bins, 1, 1, bias=False)
    mean.weight.data = torch.arange(float(bins)).view(1, bins, 1, 1)
    sides = nn.ModuleList(branch(width, 4 * bins, 4 * bins) for width in widths)
    scores = nn.ModuleList(branch(width, classes, classes) for width in widths)
    return _module(forward, sides=sides, scores=scores, mean=mean)


def yolov8n() -> Any:
    """YOLOv8n's architecture, without its non-maximum suppression. Level pN has a stride of 2**N."""

    def up(x: Any) -> Any:
        return functional.interpolate(x, scale_factor=2)

    def forward(m: Any, x: Any) -> Any:
        p3 = m.p3(x)
        p4 = m.p4(p3)
        p5 = m.p5(p4)
        p4 = m.up4(torch.cat([up(p5), p4], 1))
        p3 = m.up3(torch.cat([up(p4), p3], 1))
        p4 = m.down4(torch.cat([m.shrink3(p3), p4], 1))
        p5 = m.down5(torch.cat([m.shrink4(p4), p5], 1))
        return m.head([p3, p4, p5])

    return _module(
        forward,
        p3=nn.Sequential(_conv(3, 16, 3, 2), _stage(16), _stage(32, 2)),
        p4=_stage(64, 2),
        p5=nn.Sequential(_stage(128), _conv(256, 128, 1), _pool_pyramid(128, 256)),
        up4=_split_block(384, 128, residual=False),
        up3=_split_block(192, 64, residual=False),
        shrink3=_conv(64, 64, 3, 2),
        down4=_split_block(192, 128, residual=False),
        shrink4=_conv(128, 128, 3, 2),
        down5=_split_block(384, 256, residual=False),
        head=_yolov8_head([64, 128, 256], [8, 16, 32], bins=16, classes=80),
    )


def yolov8n_nms(least_score: float = 0.84, most_overlap: float = 0.45, most_boxes: int = 300) -> Any:
    """To a row for each box that is kept: its corners, its score and its class.

    Random weights give every cell a high score for some class, so the threshold is high.
    """

    def forward(m: Any, x: Any) -> Any:
        cells = m.detector(x)[0].T
        scores, classes = cells[:, 4:].max(1)
        kept = scores > least_score
        cells, scores, classes = cells[kept], scores[kept], classes[kept].float()
        corners = torch.cat([cells[:, :2] - cells[:, 2:4] / 2, cells[:, :2] + cells[:, 2:4] / 2], 1)
        # Each class is moved to a region of its own, so that it suppresses no other.
        best = torchvision.ops.nms(corners + classes[:, None] * 4096, scores, most_overlap)[:most_boxes]
        return torch.cat([corners[best], scores[best, None], classes[best, None]], 1)

    return _module(forward, detector=yolov8n())
