"""liger-kernel's launchers, with the types and the facts that their documentation gives."""

import importlib

import torch

from shapeproof import verify


def ops(path):
    module, _, name = path.rpartition(".")
    found = getattr(importlib.import_module(f"liger_kernel.ops.{module}"), name)
    return getattr(found, "apply", found)


def train(path, *arguments, gradients, frozen=()):
    """Runs a function forward, and then backward from the gradients of its first outputs."""
    tensors = [x for x in arguments if isinstance(x, torch.Tensor) and x.is_floating_point()]
    learnt = [x.requires_grad_() for x in tensors if all(x is not other for other in frozen)]
    outputs = ops(path)(*arguments)
    first = (outputs if isinstance(outputs, tuple) else (outputs,))[: len(gradients)]
    return outputs, torch.autograd.grad(first, learnt, gradients, allow_unused=True)


LAUNCHERS = {}


def launcher(name, types, function, **facts):
    """A type without a dtype is float32."""
    typed = [x if x[0] != "[" else f"float32{x}" for x in types.split("; ")]
    LAUNCHERS[name] = verify.from_torch(function, *typed, name=name, **facts)


launcher(
    "attn_res",
    "[L, T, D]; [D]; [D]; [T, D]",
    lambda v, q, w, g: train("attn_res.LigerAttnResFunction", v, q, w, 1e-6, gradients=[g]),
)
launcher(
    "cross_entropy",
    "[M, V]; int64[M]; []",
    lambda x, y, g: train("cross_entropy.LigerCrossEntropyFunction", x, y, None, gradients=[g]),
)
launcher(
    "cross_entropy-weighted",
    "[M, V]; int64[M]; [V]; [M]",
    lambda x, y, w, g: train(
        "cross_entropy.LigerCrossEntropyFunction",
        *(x, y, w, -100, 1e-4, 0.1, "none", 30.0, True, True, True, None, True),
        gradients=[g],
        frozen=[w],
    ),
)
launcher(
    "dyt",
    "[M, N]; [1]; [N]; [N]; [M, N]",
    lambda x, a, w, b, g: train("dyt.LigerDyTFunction", x, a, w, b, gradients=[g]),
)
launcher(
    "embedding",
    "[V, D]; int64[B, T]; [B, T, D]",
    lambda table, ids, g: train(
        "experimental.embedding.LigerEmbeddingFunction", table, ids, gradients=[g]
    ),
    where="0 <= ids < V",
)
launcher(
    "fused_add_rms_norm",
    "[M, N]; [M, N]; [N]; [M, N]; [M, N]",
    lambda x, r, w, g, h: train(
        "fused_add_rms_norm.LigerFusedAddRMSNormFunction", x, r, w, 1e-6, gradients=[g, h]
    ),
)
launcher(
    "fused_ce_tvd",
    "[M, V]; [M, V]; int64[M]; [M]; [M]",
    lambda x, t, y, g, h: train(
        "fused_ce_tvd.LigerFusedCETVDFunction", x, t, y, gradients=[g, h], frozen=[t]
    ),
    where="y == -100 or 0 <= y < V",
)
launcher(
    "fused_linear_jsd",
    "[M, H]; [V, H]; [M, H]; [V, H]; int64[M]; []",
    lambda x, w, tx, tw, y, g: train(
        "fused_linear_jsd.LigerFusedLinearJSDFunction",
        *(x, w, tx, tw, y),
        gradients=[g],
        frozen=[tx, tw],
    ),
)
launcher(
    "fused_linear_kl_div",
    "[M, H]; [V, H]; [M, V]; []",
    lambda x, w, t, g: train(
        "fused_linear_kl_div.LigerFusedLinearKLDivFunction", x, w, t, gradients=[g], frozen=[t]
    ),
)
launcher(
    "fused_linear_score_centering",
    "[B, T, H]; [V, H]; int64[B, T]; bool[B, T]; [B]; [B, T]; int64[B, T, K]; [B, T, K]",
    lambda x, w, y, mask, a, p, top, top_p: ops(
        "fused_linear_score_centering.LigerFusedLinearScoreCenteringFunction"
    )(x, w, y, mask, a, p, top, top_p),
    where=["0 <= y < V", "0 <= top < V"],
    contiguous=True,
)
launcher(
    "fused_moe",
    "[T, H]; [E, 2 * I, H]; [E, H, I]; int32[T, K]; [T, K]; [T, H]",
    lambda x, up, down, experts, w, g: train(
        "fused_moe.LigerFusedMoEFunction", x, up, down, experts, w, gradients=[g]
    ),
    where="0 <= experts < E",
    contiguous=True,
)
launcher(
    "fused_neighborhood_attention",
    "; ".join(["[B, H, S, D]"] * 4),
    lambda q, k, v, g: train(
        "fused_neighborhood_attention.LigerFusedNeighborhoodAttentionFunction",
        *(q, k, v),
        gradients=[g],
    ),
)
launcher(
    "geglu",
    "[M, N]; [M, N]; [M, N]",
    lambda a, b, g: train("geglu.LigerGELUMulFunction", a, b, gradients=[g]),
)
launcher(
    "group_norm",
    "[B, G * C, L]; [G * C]; [G * C]; int; [B, G * C, L]",
    lambda x, w, b, G, g: train(
        "group_norm.LigerGroupNormFunction", x, w, b, x.shape[1], G, 1e-6, gradients=[g]
    ),
)
for level in ("token", "sequence"):
    launcher(
        f"grpo_loss-{level}",
        "[B, L + 1, V]; [B, L]; [B, L]; int64[B, L]; [B]; int32[B, L]; []",
        lambda x, old, ref, ids, a, mask, g, level=level: train(
            "grpo_loss.GrpoLossFunction",
            *(x, old, ref, ids, a, mask, 0.9, 0.04, 0.2, 0.4, False, "grpo", None, True, level),
            gradients=[g],
            frozen=[old, ref, a],
        ),
        where="0 <= ids < V",
    )
launcher(
    "jsd",
    "[M, V]; [M, V]; int64[M]; []",
    lambda x, t, y, g: train("jsd.LigerJSDFunction", x, t, y, gradients=[g], frozen=[t]),
)
for reduction, gradient in (("batchmean", "[]"), ("none", "[M, V]")):
    launcher(
        f"kl_div-{reduction}",
        f"[M, V]; [M, V]; {gradient}",
        lambda x, t, g, reduction=reduction: train(
            "kl_div.LigerKLDivLossFunction", x, t, reduction, gradients=[g], frozen=[t]
        ),
    )
launcher(
    "layer_norm",
    "[M, N]; [N]; [N]; [M, N]",
    lambda x, w, b, g: train("layer_norm.LigerLayerNormFunction", x, w, b, 1e-6, gradients=[g]),
)
launcher(
    "llama4_rope",
    "[B, S, H, 2 * D]; [B, S, G, 2 * D]; [S, D, 2]; [B, S, H, 2 * D]; [B, S, G, 2 * D]",
    lambda q, k, turns, g, h: train(
        "llama4_rope.LigerLlama4RopeFunction", q, k, turns, gradients=[g, h], frozen=[turns]
    ),
)
MIXES = "H * H + 2 * H"
launcher(
    "mhc-coefficients",
    f"[T, H, C]; [H * C, {MIXES}]; [{MIXES}]; []; []; []; [T, H]; [T, H]; [T, H, H]",
    lambda x, phi, b, pre, post, res, f, g, h: train(
        "mhc.LigerMHCCoeffsFunction",
        *(x, phi, b, pre, post, res, True, 20, 1e-6, 0.0, 1e-6, 2.0),
        gradients=[f, g, h],
    ),
)
launcher(
    "mhc-sinkhorn",
    f"[T, {MIXES}]; [{MIXES}]; []; [T, H, H]",
    lambda mix, b, res, g: ops("mhc.mhc_sinkhorn_bwd")(mix, b, res, g, tmax=20, sinkhorn_eps=1e-6),
)
launcher(
    "mhc-pre",
    "[T, H, C]; [T, H]; [T, C]",
    lambda x, pre, g: train("mhc.LigerMHCPreFunction", x, pre, gradients=[g]),
)
launcher(
    "mhc-post",
    "[T, H, C]; [T, C]; [T, H]; [T, H, H]; [T, H, C]",
    lambda x, f, post, res, g: train("mhc.LigerMHCPostResFunction", x, f, post, res, gradients=[g]),
)
LAYERS = "[B, S, 4 * D]; [4 * H, 4 * D]; [4 * H, 4 * D]; [4 * D, 4 * H]"


def gated(x, gate, up, down, g):
    saved, config = ops("mlp.gemm_swiglu")(x, gate, up, 1.0)
    ops("mlp.swiglu_backward_dGU")(g, down, saved, config, 1.0, 1.0)


# Apart, its two autotuned kernels have 16 configs between them, and together 64.
launcher("mlp-gates", f"{LAYERS}; [B, S, 4 * D]", gated, contiguous=True)
launcher(
    "mlp-input",
    "[4 * H, 4 * D]; [4 * H, 4 * D]; [B, S, 12 * H]",
    lambda gate, up, saved: ops("mlp.swiglu_backward_dI")(gate, up, saved),
    contiguous=True,
)
launcher(
    "mlp-inference",
    LAYERS,
    lambda x, gate, up, down: ops("mlp.LigerMLPFunction")(x, gate, up, down),
    contiguous=True,
)
launcher(
    "mm_int8int2",
    "int8[M, 4 * K]; uint8[K, N]",
    lambda a, b: ops("experimental.mm_int8int2.matmul")(a, b),
)
launcher(
    "modulated_rms_norm",
    "[B, T, N]; [N]; [B, N]; [B, N]; [B, T, N]",
    lambda x, w, scale, shift, g: train(
        "modulated_rms_norm.LigerModulatedRMSNormFunction", x, w, scale, shift, 1e-6, gradients=[g]
    ),
)
launcher(
    "multi_token_attention",
    "[B, C, L, L]; [B, C, L, L]",
    lambda scores, g: (
        ops("multi_token_attention._mask_inf_forward")(scores),
        ops("multi_token_attention._mask_inf_backward")(g),
    ),
    contiguous=True,
)
launcher(
    "poly_norm",
    "[M, N]; [3]; []; [M, N]",
    lambda x, w, b, g: train("poly_norm.LigerPolyNormFunction", x, w, b, gradients=[g]),
)
HEADS = "[B, H, S, 2 * D]; [B, G, S, 2 * D]"
launcher(
    "qwen2vl_mrope",
    f"{HEADS}; [3, B, S, 2 * D]; [3, B, S, 2 * D]; int; int; {HEADS}",
    lambda q, k, cos, sin, t, u, g, h: train(
        "qwen2vl_mrope.LigerQwen2VLMRopeFunction",
        *(q, k, cos, sin, [t, u, q.shape[-1] // 2 - t - u]),
        gradients=[g, h],
        frozen=[cos, sin],
    ),
    where="t >= 0 and u >= 0 and t + u <= D",
)
launcher(
    "relu_squared",
    "[M, N]; [M, N]",
    lambda x, g: train("relu_squared.LigerReLUSquaredFunction", x, gradients=[g]),
)
launcher(
    "rms_norm",
    "[M, N]; [N]; [M, N]",
    lambda x, w, g: train("rms_norm.LigerRMSNormFunction", x, w, 1e-6, gradients=[g]),
)
launcher(
    "rope",
    f"{HEADS}; [B, S, 2 * D]; [B, S, 2 * D]; {HEADS}",
    lambda q, k, cos, sin, g, h: train(
        "rope.LigerRopeFunction", q, k, cos, sin, gradients=[g, h], frozen=[cos, sin]
    ),
)
launcher(
    "rope-strided",
    "[S, B, H, 2 * D]; [S, B, G, 2 * D]; [S, D]; [S, D]",
    lambda q, k, cos, sin: ops("rope.LigerStridedRopeFunction")(q, k, cos, sin),
)
launcher(
    "softmax",
    "[M, N]; [M, N]",
    lambda x, g: train("softmax.LigerSoftmaxFunction", x, gradients=[g]),
)
launcher(
    "sparsemax",
    "[M, N]; [M, N]",
    lambda x, g: train("sparsemax.LigerSparsemaxFunction", x, -1, gradients=[g]),
)
launcher(
    "swiglu",
    "[M, N]; [M, N]; [M, N]",
    lambda a, b, g: train("swiglu.LigerSiLUMulFunction", a, b, gradients=[g]),
)
launcher(
    "swiglu-fused",
    "[M, 2 * N]; [M, N]",
    lambda y, g: train("swiglu.LigerFusedGateUpSiLUMulFunction", y, gradients=[g]),
)
launcher(
    "tvd",
    "[M, V]; [M, V]; int64[M]; []",
    lambda p, q, y, g: train("tvd.LigerTVDLossFunction", p, q, y, gradients=[g], frozen=[q]),
)
launcher(
    "vocab_parallel_cross_entropy",
    "[S, B, V]; int64[S, B]; [S, B]",
    lambda x, y, g: train(
        "vocab_parallel_cross_entropy.LigerVocabParallelCEFunction",
        *(x, y, None, -100, 0.1, "pytorch", "global"),
        gradients=[g],
    ),
)
