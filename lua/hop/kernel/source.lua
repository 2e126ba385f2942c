-- Puts a user's kernel into a whole source. places.lua reads the names in its #line directives.
local dtypes = require "hop.dtypes"
local native = require("hop.core").kernels
local values = require "hop.values"

local source = {}

local HEADERS = native.headers()
local PRELUDE = ("namespace hop_detail {\n%s%s%s}\n%s"):format(
  HEADERS["prelude.h"],
  HEADERS["numeric.h"],
  HEADERS["element.h"],
  HEADERS["user.h"]
)

-- Of the scalars that are not named after a dtype.
local C_TYPES = { index = "Index", divisor = "hop_detail::Divisor", limit = "hop_detail::Limit" }

-- The user's names go into a namespace, where they hide any that a vendor or hop has.
local KERNEL = [[
typedef $index Index;
constexpr int WAVE = $wave;
$prelude
#line 1 "hop_args"
struct Args {
$addresses
$members
};
namespace hop_user {
$definitions
#line 1 "hop_header"
$header
#line 1 "hop_args"
DEV void hop_body($parameters) {
#line 1 "hop_source"
$source
}
}
#line 1 "hop_args"
extern "C" __global__ void __launch_bounds__($bound) $symbol(Args args) {
  hop_user::hop_body($passed);
}
]]

---What a compiled kernel is specialised by, beside its dtypes and parameters.
---@class hop.KernelVariant
---@field axes integer
---@field is_wide boolean
---@field bound integer the most threads in a block
---@field wave integer
---@field lanes? integer

---@param declared hop.KernelDeclaration
---@return string
function source.symbol(declared)
  return "hop_user_" .. declared.name
end

---@param value number
---@return string
function source.spell_number(value)
  if values.is_integer(value) and value > -2 ^ 63 then -- C++ has no literal for the least
    return ("%d"):format(value)
  end
  local text = ("%.17g"):format(value):gsub(",", ".") -- whatever the locale
  return text:find "[.e]" and text or text .. ".0"
end

---"A = 1, B = 2.0, C = true", each value as C++ spells it.
---@param params hop.KernelParams
---@param format? string of one entry
---@param separator? string
---@return string
function source.spell_params(params, format, separator)
  local entries = {}
  for i, name in ipairs(values.sorted_keys(params)) do
    local value = params[name]
    local text = type(value) == "number" and source.spell_number(value) or tostring(value)
    entries[i] = (format or "%s = %s"):format(name, text)
  end
  return table.concat(entries, separator or ", ")
end

---@param declared hop.KernelDeclaration
---@param arguments any[]
---@param params hop.KernelParams
---@param variant hop.KernelVariant
---@return string
function source.text(declared, arguments, params, variant)
  -- gpu/user_kernel.c packs the members in the same order.
  local addresses, members, parameters, passed = {}, {}, {}, {}
  local definitions = { source.spell_params(params, "constexpr auto %s = %s;", "\n") }
  definitions[2] = variant.lanes and ("constexpr int LANES = %d;"):format(variant.lanes)
  for i, argument in ipairs(declared.args) do
    local traits = dtypes.traits[argument.is_tensor and arguments[i].dtype or argument.kind]
    local c_type = C_TYPES[argument.kind] or traits.c_type
    if argument.is_tensor then
      c_type = ("hop_detail::%s<hop_detail::%s, %s, %d>"):format(
        argument.is_written and "Output" or "Input",
        traits.device_type,
        traits.c_type,
        variant.axes
      )
      definitions[#definitions + 1] = ("typedef %s::Value %s_type;"):format(c_type, argument.name)
      addresses[#addresses + 1] = ("  %s::Bits *data_%d;"):format(c_type, i)
      members[#members + 1] = ("  Index numel_%d;"):format(i)
      local layout = variant.axes > 0 and "args.layout_" .. i
      if layout then
        members[#members + 1] = ("  hop_detail::Layout<%d> layout_%d;"):format(variant.axes, i)
      end
      local fields = ("{args.data_%d, args.numel_%d, %s}"):format(i, i, layout or "{}")
      passed[i] = argument.is_written and "{" .. fields .. "}" or fields
    elseif argument.kind == "limit" then
      addresses[#addresses + 1] = ("  %s::Report report_%d;"):format(c_type, i)
      members[#members + 1] = ("  Index at_%d;"):format(i)
      passed[i] = ("{args.report_%d, args.at_%d}"):format(i, i)
    else
      local list = argument.kind:find "64" and addresses or members
      list[#list + 1] = ("  alignas(Index) alignas(%s) %s at_%d;"):format(c_type, c_type, i)
      passed[i] = "args.at_" .. i
    end
    parameters[i] = ("const %s %s"):format(c_type, argument.name)
  end
  return (
    KERNEL:gsub("%$(%a+)", {
      index = variant.is_wide and "long long" or "int",
      wave = ("%d"):format(variant.wave),
      prelude = PRELUDE,
      addresses = table.concat(addresses, "\n"),
      members = table.concat(members, "\n"),
      definitions = table.concat(definitions, "\n"),
      header = declared.header,
      parameters = table.concat(parameters, ", "),
      source = declared.source,
      bound = ("%d"):format(variant.bound),
      symbol = source.symbol(declared),
      passed = table.concat(passed, ", "),
    })
  )
end

return source
