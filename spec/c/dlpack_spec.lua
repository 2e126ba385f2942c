local core = require "hop.core"
local hop = require "hop"
local scenarios = require "spec.support.scenarios"

-- DLPack's numbers, by a word in the device's description.
local DEVICE_TYPES = { CPU = 1, CUDA = 2, HIP = 10 }

describe("a C program that uses DLPack", function()
  local description = core.describe(hop.device())
  local device_type = DEVICE_TYPES[description:match "%((%u+), [^ ]*%)$" or "CPU"]
  scenarios("spec/c/dlpack.c", {
    "takes_a_tensor_in",
    "leaves_a_refused_tensor_to_the_caller",
    "names_each_dtype_and_the_device",
    "gives_a_view_out_in_both_forms",
    "passes_on_a_read_only_loan",
    "outlives_its_context",
  }, { names_each_dtype_and_the_device = "DLPACK_DEVICE_TYPE=" .. device_type })
end)
