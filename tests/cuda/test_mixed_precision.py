"""autocast, GradScaler and the GPU's settings, on a machine with no GPU."""

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn
from tinygrad_like.backends._precision import settings

without_gpu = pytest.mark.skipif(tg.cuda.is_available(), reason="there is a GPU")


def one_weight():
    weight = nn.Parameter(tg.ones(2))
    return weight, tg.optim.SGD([weight], lr=0.5)


def test_autocast_nests_decorates_and_ends_with_an_error():
    x = tg.ones(2, 2)
    with tg.autocast("cpu"):
        assert (x @ x).dtype is tg.get_autocast_dtype("cpu") is tg.bfloat16
        assert F.softmax(x @ x, 1).dtype is tg.float32 and not tg.is_autocast_enabled("cuda")
        with tg.autocast("cpu", enabled=False):
            assert (x @ x).dtype is tg.float32
        assert tg.autocast("cpu", tg.float16)(tg.matmul)(x, x).dtype is tg.float16
        assert tg.is_autocast_enabled("cpu")
    with pytest.raises(KeyError), tg.autocast("cpu"):
        raise KeyError
    with tg.autocast("cpu", tg.float32):
        assert (x @ x).dtype is tg.float32
    assert not tg.is_autocast_enabled("cpu")


def test_every_product_is_lowered_and_every_norm_and_loss_widened():
    x, image = tg.ones(2, 2, requires_grad=True), tg.ones(1, 2, 2, 2)
    with tg.autocast("cpu"):
        products = [
            *(x.mm(x), x.mv(x[0]), x[0].dot(x[0]), image[0].bmm(image[0]), x.addmm(x, x)),
            *(image[0].baddbmm(image[0], image[0]), tg.tensordot(x, x, ([0], [1]))),
            *(tg.einsum("ij,jk", x, x), tg.einsum("ij,jk", [x, x]), F.linear(x, weight=x)),
            *(
                F.conv1d(x, image[0]),
                F.conv2d(image, image),
                F.conv_transpose2d(image, tg.ones(2, 1, 1, 1)),
            ),
            F.scaled_dot_product_attention(x, x, x, x > 0),
        ]
        half = products[0]
        widened = [
            *(
                half.softmax(1),
                half.log_softmax(1),
                F.layer_norm(half, (2,)),
                F.rms_norm(half, (2,)),
            ),
            *(
                F.group_norm(half, 1),
                F.cross_entropy(half, tg.tensor([0, 1])),
                F.mse_loss(half, half),
            ),
            *nn.LSTM(2, 2)(half)[1],
        ]
        # Rotary embeddings make their angles so, and bfloat16 would round the positions.
        assert tg.einsum("i,j->ij", tg.tensor([1001.0]), tg.ones(1)).item() == 1001
        assert (x.double() @ x.double()).dtype is tg.float64
    assert {y.dtype for y in products} == {tg.bfloat16}
    assert {y.dtype for y in widened} == {tg.float32}
    assert tg.autograd.grad(half.sum(), x)[0].tolist() == [[4, 4], [4, 4]]


def test_autocast_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="'mps'"):
        tg.autocast("mps")
    with pytest.raises(TypeError, match="float16 or bfloat16"):
        tg.autocast("cpu", tg.int32)
    with pytest.raises(tg.DTypeError, match="float16 or bfloat16"), tg.autocast("cpu", tg.float64):
        pass


@without_gpu
def test_a_script_for_a_gpu_runs_without_one():
    weight, optimizer = one_weight()
    with pytest.warns(UserWarning, match="no GPU"):
        precision, scaler = tg.cuda.amp.autocast(), tg.cuda.amp.GradScaler()
    for each in (scaler, tg.amp.GradScaler(enabled=False)):
        optimizer.zero_grad()
        with precision:
            loss = weight @ tg.ones(2)
        assert each.scale(loss) is loss and loss.dtype is tg.float32
        loss.backward()
        each.unscale_(optimizer)
        each.step(optimizer)
        each.update()
        each.load_state_dict(each.state_dict())
        assert (each.get_scale(), each.is_enabled(), each.state_dict()) == (1, False, {})
    assert weight.tolist() == [0, 0]
    assert tg.cuda.memory_allocated() == tg.cuda.max_memory_allocated() == 0
    with pytest.raises(RuntimeError, match=r"no CUDA backend.*TG_CUDA=1|driver|GPU"):
        tg.cuda.get_device_name()


def test_the_precision_settings_agree_with_each_other():
    def state():
        flags = tg.backends.cuda.matmul.allow_tf32, tg.backends.cudnn.allow_tf32
        return tg.get_float32_matmul_precision(), *flags

    try:
        assert state() == ("highest", False, False)
        tg.set_float32_matmul_precision("high")
        assert state() == ("high", True, True)
        tg.backends.cudnn.allow_tf32 = True
        tg.backends.cuda.matmul.allow_tf32 = False
        assert state() == ("highest", False, True)
        with pytest.raises(ValueError, match="'low'"):
            tg.set_float32_matmul_precision("low")
    finally:
        settings.level, settings.convolution_tf32 = "highest", None


def test_the_scaler_skips_an_overflow_shrinks_and_grows():
    weight, optimizer = one_weight()
    scaler, seen = tg.amp.GradScaler("cpu", init_scale=8, growth_interval=2), []
    for slope in (1, float("inf"), 1, 1, float("nan")):
        optimizer.zero_grad()
        scaler.scale((weight * slope).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        seen.append((weight[0].item(), scaler.get_scale()))
    assert seen == [(0.5, 8), (0.5, 4), (0, 4), (-0.5, 8), (-0.5, 4)]
    other = tg.amp.GradScaler("cpu")
    other.load_state_dict(scaler.state_dict())
    assert (other.get_scale(), other.get_growth_interval()) == (4, 2)


def test_the_scaler_unscales_once_and_keeps_its_order():
    weight, optimizer = one_weight()
    scaler = tg.amp.GradScaler("cpu")
    with pytest.raises(RuntimeError, match="before update"):
        scaler.update()
    tg.autograd.backward(scaler.scale((weight[0] * 3, weight[1])))
    scaler.unscale_(optimizer)
    assert weight.grad.tolist() == [3, 1]
    with pytest.raises(RuntimeError, match="already"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="already"):
        scaler.step(optimizer)
    scaler.update(2.0)
    assert (weight.tolist(), scaler.get_scale()) == ([-0.5, 0.5], 2)


def test_the_scaler_refuses_bad_settings_and_float16_gradients():
    with pytest.raises(ValueError, match="growth_factor"):
        tg.amp.GradScaler("cpu", growth_factor=1)
    with pytest.raises(RuntimeError, match="disabled scaler"):
        tg.amp.GradScaler("cpu").load_state_dict({})
    weight = nn.Parameter(tg.ones(2, dtype=tg.float16))
    weight.sum().backward()
    with pytest.raises(ValueError, match="keep the model in float32"):
        tg.amp.GradScaler("cpu").step(tg.optim.SGD([weight]))
