"""Hugging Face architectures with random weights. `size` is "small", or "full" for the config's own defaults."""

from torch import nn

from .feeds import MELS, VOCABULARY, image, normal

ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
TEXT = {"vocab_size": VOCABULARY, "max_position_embeddings": 512}
DECODER = TEXT | {"bos_token_id": 1, "eos_token_id": 2}
SMALL_IMAGE, WHISPER_FRAMES = 32, 60

# name: (model class, the config of the small size)
ARCHITECTURES = {
    "bert": ("BertModel", ENCODER | TEXT),
    "distilbert": ("DistilBertModel", TEXT | {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 64}),
    "t5_encoder": (
        "T5EncoderModel",
        {"vocab_size": VOCABULARY, "d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
        | {"attn_implementation": "eager"},  # dynamo fails to decompose T5's use of the default, sdpa
    ),
    "gpt2": ("GPT2LMHeadModel", DECODER | {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.1}),
    "llama": ("LlamaForCausalLM", ENCODER | DECODER | {"num_key_value_heads": 2}),
    "vit": ("ViTModel", ENCODER | {"image_size": SMALL_IMAGE, "patch_size": 8}),
    "whisper_encoder": (
        "WhisperModel",
        {
            "d_model": 24,
            "encoder_layers": 2,
            "encoder_ffn_dim": 64,
            "decoder_layers": 0,
            "max_source_positions": WHISPER_FRAMES // 2,
        },
    ),
    "wav2vec2": (
        "Wav2Vec2Model",
        ENCODER | {"conv_dim": (16,) * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4},
    ),
}


class HuggingFace(nn.Module):
    """Gives the model's first output: the last hidden state, or a decoder's logits."""

    def __init__(self, name, size="small"):
        import transformers

        super().__init__()
        class_name, small = ARCHITECTURES[name]
        model_class = getattr(transformers, class_name)
        model = model_class(model_class.config_class(use_cache=False, **{"small": small, "full": {}}[size]))
        self.model = model.encoder if name == "whisper_encoder" else model

    def forward(self, values, attention_mask=None):
        masks = {} if attention_mask is None else {"attention_mask": attention_mask}
        return self.model(values, **masks)[0]


def vit_feed(rng, batch, length, side=SMALL_IMAGE):
    """Only the batch varies, as for Whisper: the position table fixes the rest."""
    return {"pixel_values": image(rng, batch, side)["image"]}


def whisper_feed(rng, batch, length):
    return {"input_features": normal(rng, batch, MELS, WHISPER_FRAMES)}


def wav2vec2_feed(rng, batch, length):
    """The length counts output frames."""
    return {"input_values": normal(rng, batch, 320 * length + 80)}
