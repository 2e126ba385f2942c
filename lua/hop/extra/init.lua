-- The rest of MIOpen's family of ops. Each is a file of this folder, which loads when first used.
local entry = require("hop.op").entry

local NAMES = [[soft_margin_loss multi_margin_loss hinge_embedding_loss margin_ranking_loss
  sigmoid_focal_loss cosine_embedding_loss triplet_margin_loss multilabel_margin_loss
  multilabel_soft_margin_loss instance_norm add_layer_norm local_response_norm cosine_similarity
  pdist matrix_band_part outer cartesian_prod masked_fill rrelu lp_pool fractional_max_pool
  roi_align adjust_brightness adjust_saturation adjust_hue]]

---@type table<string, function>
local extra = {}
for name in NAMES:gmatch "%S+" do
  local module = "hop.extra." .. name
  extra[name] = entry(function(...)
    return require(module)(...)
  end)
end

return extra
