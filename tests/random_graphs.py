"""Seeded random networks, and random Plans for them."""

from dataclasses import replace

from quant.quantizer.layers import Activation
from quant.quantizer.plan import Plan
from tests.graphs import model

ACTIVATIONS = {
    "relu": "{y} = Relu({x})",
    "relu6": "{y} = Clip({x}, $0f, $6f)",
    "leaky": "{y} = LeakyRelu<alpha=0.1>({x})",
    "silu": "{y}s = Sigmoid({x}) {y} = Mul({x}, {y}s)",
    "mish": "{y}e = Exp({x}) {y}a = Add({y}e, $1f) {y}l = Log({y}a) {y}t = Tanh({y}l) {y} = Mul({x}, {y}t)",
    "hardswish": "{y}a = Add({x}, $3f) {y}c = Clip({y}a, $0f, $6f) {y}m = Mul({x}, {y}c) {y} = Div({y}m, $6f)",
    "sigmoid": "{y} = Sigmoid({x})",
    "other": "{y} = Elu({x})",
}


class _Network:
    """Each step reads a recent tensor, as (name, channels, halvings), and returns the one that it writes."""

    def __init__(self, random, channels):
        self.random, self.lines, self.tensors = random, [], [("x", channels, 0)]

    def write(self, text, x, channels=None, halvings=None):
        y = f"t{len(self.lines)}"
        self.lines.append(text.format(x=x[0], y=y))
        return y, channels or x[1], x[2] if halvings is None else halvings

    def conv(self, x, filters=None, plain=False):
        pick = self.random.choice
        groups = 1 if plain else pick([1, 1, 1, x[1], 2 - x[1] % 2])
        filters, size = filters or groups * pick([1, 1, 2] if groups > 2 else [1, 4, 6, 16, 20]), pick([1, 1, 3])
        stride, dilation = (1, 1) if plain else (pick([1, 1, 2]) if x[2] < 2 else 1, pick([1, 1, 1, 2]))
        pads = pick([f"pads={[size // 2 * dilation] * 4}"] * 3 + ['auto_pad="SAME_UPPER"'] * (dilation == 1))
        settings = f"group={groups}, strides={[stride] * 2}, dilations={[dilation] * 2}, {pads}"
        weights = f"w{filters}x{x[1] // groups}x{size}x{size}_{{y}}" + pick(["", f", b{filters}", f", b{filters}"])
        return self.write(f"{{y}} = Conv<{settings}>({{x}}, {weights})", x, filters, x[2] + stride - 1)

    def activation(self, x):
        return self.write(self.random.choice(list(ACTIVATIONS.values())), x)

    def block(self, x):
        return self.activation(self.conv(x))

    def binary(self, x):
        alike = [other for other in self.tensors if other[1:] == x[1:]] + [self.conv(x, x[1], plain=True)]
        op_type = self.random.choice(["Add", "Add", "Mul", "Sub"])
        return self.write(f"{{y}} = {op_type}({{x}}, {self.random.choice(alike)[0]})", x)

    def excite(self, x):
        pooled = self.conv(self.write("{y} = GlobalAveragePool({x})", x), x[1], plain=True)
        gate = self.write(f"{{y}} = {self.random.choice(['Sigmoid', 'HardSigmoid'])}({{x}})", pooled)
        return self.write(f"{{y}} = Mul({', '.join(self.random.sample([x[0], gate[0]], 2))})", x)

    def concat(self, x):
        parts = [x, *self.random.choices([t for t in self.tensors if t[2] == x[2]], k=self.random.randint(1, 2))]
        return self.write(f"{{y}} = Concat<axis=1>({', '.join(p[0] for p in parts)})", x, sum(p[1] for p in parts))

    def split(self, x):
        if x[1] == 1:
            return x
        first = self.random.randrange(1, x[1])
        y = self.write(f"{{y}}, {{y}}r = Split<axis=1>({{x}}, $[{first},{x[1] - first}])", x, first)
        self.tensors.append((f"{y[0]}r", x[1] - first, x[2]))
        return y

    def spatial(self, x):
        if x[2] and self.random.random() < 0.6:
            mode = self.random.choice(["nearest", "nearest", "linear"])
            return self.write(f'{{y}} = Resize<mode="{mode}">({{x}}, "", $[1,1,2,2]f)', x, halvings=x[2] - 1)
        op_type = self.random.choice(["MaxPool", "MaxPool", "AveragePool"])
        return self.write(f"{{y}} = {op_type}<kernel_shape=[3,3], pads=[1,1,1,1]>({{x}})", x)

    def other(self, x):
        texts = [
            "{y} = Slice({x}, $[-1], $[-999], $[1], $[-1])",
            f"{{y}} = Mul({{x}}, p{x[1]}x1x1)",
            f"{{y}} = MatMul({{x}}, w{16 >> x[2]}x{16 >> x[2]})",
            "{y}s = Shape({x}) {y} = Reshape({x}, {y}s)",
            "{y} = Softmax<axis=1>({x})",
        ]
        return self.write(self.random.choice(texts), x)


def random_model(random):
    network = _Network(random, channels := random.choice([1, 3, 3, 8]))
    steps = ["block"] * 3 + ["conv", "activation", "binary", "excite", "concat", "concat", "split", "spatial", "other"]
    for step in ["block", *random.choices(steps, k=random.randint(2, 7))]:
        network.tensors.append(getattr(network, step)(random.choice(network.tensors[-2:] + network.tensors[-1:])))
    outputs = [network.conv(x, 6, plain=True)[0] for x in network.tensors[-2:]]
    outputs += [random.choice(network.tensors[1:])[0]] * (random.random() < 0.3)
    inputs = random.choice([f"float[1,{channels},16,16] x", f"float[N,{channels},H,W] x"])
    return model("\n".join(network.lines), inputs, ", ".join(outputs))


def random_plan(random, backend):
    def some(layers, share):
        share *= random.choice([0, 1, 2])
        return frozenset(layer.name for layer in layers if random.random() < share)

    layers, learned = backend.body.layers, backend.body.learned
    activations = [layer for layer in layers if isinstance(layer, Activation)]
    plan = Plan(some(layers, 0.1), some(activations, 0.4), some(learned, 0.4), some(layers, 0.5), some(learned, 0.5))
    pinned = {"symmetric": some(layers, 0.05), "one_activation_scale": some(layers, 0.05)}
    return replace(random.choice([backend.pins.plan, backend.first_plan()]).joined(plan), **pinned)
