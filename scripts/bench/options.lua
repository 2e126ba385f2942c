-- The command line of miopen.lua.
local argparse = require "argparse"
local case_table = require "bench.case_table"

local USAGE_ERROR = 2

local function positive(text)
  local number = tonumber(text)
  if number and number > 0 then
    return number
  end
  return nil, ("expected a positive number, got '%s'"):format(text)
end

local function whole(text)
  return tonumber(text:match "^[1-9]%d*$"), ("expected a count from 1, got '%s'"):format(text)
end

local function row_range(text)
  local first, last = text:match "^(%d+)%-(%d+)$"
  first = first or text:match "^%d+$"
  if first then
    return { first = tonumber(first), last = tonumber(last or first) }
  end
  return nil, ("expected a row such as 7, or rows such as 7-12, got '%s'"):format(text)
end

local parser = argparse("miopen.lua", "Verifies and times hop on a table of cases.")
parser:option("--cases", "Another table than MIOpen's."):argname "FILE"
parser:option("--ops", "Only these ops."):args("+"):choices(case_table.OPS):argname "OP"
parser:option("--direction", "Only this direction."):choices({ "fwd", "bwd" })
parser:option("--dtype", "Only this dtype."):choices(case_table.DTYPES):argname "DTYPE"
parser:option("--rows", "Only these rows, from 0."):args("+"):convert(row_range):argname "N[-M]"
parser:option("--every", "Every Nth of the chosen rows.", "1"):convert(whole):argname "N"
parser
  :option("--max-mb", "Only rows with no larger tensor. On the CPU, 256 by default.")
  :convert(positive)
  :argname "MB"
parser
  :option("--reference-limit", "On the CPU, verify tensors of up to N elements.", "1100000")
  :convert(positive)
  :argname "N"
parser:flag("-v --verbose", "Print each row.")

function parser:error(message)
  io.stderr:write(("%s\n\nError: %s\n"):format(self:get_usage(), message))
  os.exit(USAGE_ERROR)
end

return parser
