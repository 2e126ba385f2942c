-- Checks what hop.kernel is given. Every name and value that becomes source passes through here.
local dtypes = require "hop.dtypes"
local values = require "hop.values"

local describe, refuse = values.describe, values.refuse

local declaration = {}

local MOST_ARGUMENTS, MOST_CANDIDATES = 24, 256

-- The letters are those of gpu/user_kernel.h.
local TENSORS = { ["in"] = "r", out = "w", inout = "m" }
local SCALARS = {
  float32 = "f",
  float64 = "d",
  int32 = "i",
  int64 = "l",
  bool = "b",
  index = "x",
  divisor = "/",
  limit = "<",
}

---@class hop.KernelArgument
---@field name string
---@field kind string a key of TENSORS or SCALARS
---@field is_tensor boolean
---@field is_written boolean
---@field dtype? string the only one that a tensor may have

---@alias hop.KernelParams table<string, number|boolean>

---Refuses a field that is unknown or of the wrong type. A type that ends in "?" may be absent.
---@param spec table
---@param types table<string, string>
function declaration.check_fields(spec, types)
  for _, field in ipairs(values.sorted_keys(spec)) do
    if not types[field] then
      local known = table.concat(values.sorted_keys(types), ", ")
      refuse("kernel", "unknown field %s; the fields are %s", describe(field), known)
    end
  end
  for _, field in ipairs(values.sorted_keys(types)) do
    local wanted, optional = types[field]:match "([%a|]+)(%??)"
    if not wanted:find(type(spec[field])) and (spec[field] ~= nil or optional == "") then
      wanted = wanted:gsub("|", " or a ")
      refuse("kernel", "%s must be a %s, got %s", field, wanted, describe(spec[field]))
    end
  end
end

---@param what string
---@param name any
---@param taken table<string, true> gains the name
function declaration.check_name(what, name, taken)
  if type(name) ~= "string" or #name > 64 or not name:find "^[A-Za-z][A-Za-z0-9_]*$" then
    local rule = "a letter and up to 63 letters, digits or underscores"
    refuse("kernel", "%s must be %s, got %s", what, rule, describe(name))
  elseif taken[name] then
    refuse("kernel", "the name %s is used twice", describe(name))
  end
  taken[name] = true
end

---The name that is given, or else the entry's, less its namespace and its template's arguments.
---@param spec table
---@return any
function declaration.name_of(spec)
  local entry = type(spec.entry) == "string" and spec.entry:match "^[^<]*"
  return spec.name or entry and (entry:match "(%a[%w_]*)%s*$" or entry):sub(1, 64) or nil
end

---@param what string
---@param list table
function declaration.check_list(what, list)
  if #list == 0 or #values.sorted_keys(list) ~= #list or list[#list + 1] ~= nil then
    refuse("kernel", "%s must be a list that is not empty", what)
  end
end

---@return hop.KernelArgument
local function parse_argument(text, taken)
  local words = {}
  for word in (type(text) == "string" and text or ""):gmatch "%S+" do
    words[#words + 1] = word
  end
  local kind, name, dtype = words[1], words[#words], #words == 3 and words[2] or nil
  local has_dtype = dtype and TENSORS[kind] and dtypes.traits[dtype]
  if not (has_dtype or #words == 2 and (TENSORS[kind] or SCALARS[kind])) then
    refuse(
      "kernel",
      'an argument is "in|out|inout [DTYPE] NAME" for a tensor or "%s NAME" for a scalar, got %s',
      table.concat(values.sorted_keys(SCALARS), "|"),
      describe(text)
    )
  end
  declaration.check_name("an argument's name", name, taken)
  local is_tensor = TENSORS[kind] ~= nil
  if is_tensor then
    declaration.check_name("a tensor's name with its suffix", name .. "_type", taken)
  end
  local is_written = is_tensor and kind ~= "in"
  return { name = name, kind = kind, dtype = dtype, is_tensor = is_tensor, is_written = is_written }
end

local function check_value(caller, name, value)
  if type(value) ~= "boolean" and not (type(value) == "number" and math.abs(value) < math.huge) then
    refuse(caller, "%s must be a finite number or a boolean, got %s", name, describe(value))
  end
end

---@return table<string, (number|boolean)[]>
local function parse_params(params, taken)
  local lists, combinations = {}, 1.0
  for name, given in pairs(params) do
    declaration.check_name("a parameter's name", name, taken)
    local list = type(given) == "table" and given or { given }
    declaration.check_list(name, list)
    lists[name], combinations = {}, combinations * #list
    for i, value in ipairs(list) do
      check_value("kernel", name, value)
      lists[name][i] = value
    end
  end
  if combinations > MOST_CANDIDATES then
    refuse("kernel", "params has %.0f combinations; the limit is %d", combinations, MOST_CANDIDATES)
  end
  return lists
end

---For each argument, a bit for each "in" tensor whose very view it may be.
---@param in_place table
---@param args hop.KernelArgument[]
---@return integer[]
function declaration.parse_in_place(in_place, args)
  local positions, bits = {}, {}
  for i, argument in ipairs(args) do
    positions[argument.name], bits[i] = i, 0
  end
  for name, given in pairs(in_place) do
    local written = positions[name]
    if not (written and args[written].is_written) then
      refuse(
        "kernel",
        'in_place has the key %s, which is no "out" or "inout" tensor',
        describe(name)
      )
    end
    local list, taken = type(given) == "table" and given or { given }, {}
    declaration.check_list("in_place." .. name, list)
    for _, other in ipairs(list) do
      local read = positions[other]
      if not (read and args[read].kind == "in") then
        refuse("kernel", 'in_place.%s has %s, which is no "in" tensor', name, describe(other))
      end
      declaration.check_name("a name in in_place", other, taken)
      bits[written] = bits[written] + math.floor(2 ^ (read - 1))
    end
  end
  return bits
end

---@class hop.KernelDeclaration
---@field name string
---@field source string
---@field header string
---@field args hop.KernelArgument[]
---@field written integer[] positions among the arguments
---@field params table<string, (number|boolean)[]>
---@field launch? fun(...): integer, integer?
---@field elements? fun(...): integer, integer?
---@field first_read? integer the position of the first tensor that is not "out"
---@field reference? function
---@field tolerance table<string, number> rtol and atol, where given
---@field native (string|integer)[] as src/lua/kernels.c reads it

---@param spec table
---@return hop.KernelDeclaration
function declaration.parse(spec)
  declaration.check_fields(spec, {
    name = "string",
    source = "string",
    args = "table",
    header = "string?",
    params = "table?",
    in_place = "table?",
    launch = "function?",
    elements = "function?",
    reference = "function?",
    rtol = "number?",
    atol = "number?",
  })
  declaration.check_name("name", spec.name, {})
  declaration.check_list("args", spec.args)
  if #spec.args > MOST_ARGUMENTS then
    refuse("kernel", "args has %d entries; the limit is %d", #spec.args, MOST_ARGUMENTS)
  elseif (spec.source .. (spec.header or "")):find("\0", 1, true) then
    refuse("kernel", "source and header must not contain a zero byte")
  elseif spec.launch and spec.elements then
    refuse("kernel", "give launch or elements, not both")
  elseif spec.source:find "__global__%s+void" then
    refuse("kernel", "source is the kernel's body alone; for a whole kernel, give file and entry")
  end
  ---@type (string|integer)[]
  local native = { spec.name, "" }
  local args, written, taken = {}, {}, { LANES = spec.elements and true }
  local first_read
  for i, text in ipairs(spec.args) do
    local argument = parse_argument(text, taken)
    args[i], written[#written + 1] = argument, argument.is_written and i or nil
    native[2] = native[2] .. (TENSORS[argument.kind] or SCALARS[argument.kind])
    native[2 + i] = argument.name
    first_read = first_read or argument.is_tensor and argument.kind ~= "out" and i or nil
  end
  if #written == 0 then
    refuse("kernel", 'args must have an "out" or "inout" tensor')
  end
  for _, bits in ipairs(declaration.parse_in_place(spec.in_place or {}, args)) do
    native[#native + 1] = bits
  end
  return {
    name = spec.name,
    source = spec.source,
    header = spec.header or "",
    args = args,
    written = written,
    native = native,
    params = parse_params(spec.params or {}, taken),
    first_read = first_read,
    launch = spec.launch,
    elements = spec.elements,
    reference = spec.reference,
    tolerance = { rtol = spec.rtol, atol = spec.atol },
  }
end

---Every combination of the parameters' values, with those that a call's options fix.
---@param declared hop.KernelDeclaration
---@param o any
---@return hop.KernelParams[]
function declaration.candidates(declared, o)
  local lists = values.options(declared.name, o, declared.params)
  local candidates = { {} }
  for _, name in ipairs(values.sorted_keys(lists)) do
    local list, longer = lists[name], {}
    if list ~= declared.params[name] then
      check_value(declared.name, name, list)
      list = { list }
    end
    for _, candidate in ipairs(candidates) do
      for _, value in ipairs(list) do
        longer[#longer + 1] = values.options(declared.name, nil, candidate)
        longer[#longer][name] = value
      end
    end
    candidates = longer
  end
  return candidates
end

return declaration
