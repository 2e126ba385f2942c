-- Common values of a record's `result_dtypes`.
local is_float = require("hop.dtypes").is_float

local result_dtypes = {}

---@param dtype hop.Dtype
---@return fun(): hop.Dtype
function result_dtypes.always(dtype)
  return function()
    return dtype
  end
end

---For sums and products, which give int64 for integers and bool.
---@param dtype hop.Dtype
---@return hop.Dtype
function result_dtypes.float_or_int64(dtype)
  return is_float(dtype) and dtype or "int64"
end

return result_dtypes
