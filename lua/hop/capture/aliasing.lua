-- A program that writes in place suits only tensors that overlap as they did in its trace.
local capture = require "hop.capture"
local core = require "hop.core"
local values = require "hop.values"

local programs = core.programs

local aliasing = {}

---@param trace hop.Trace whose guards have just passed
---@param tensors hop.Tensor[]
---@return "aliasing"|"hopeless"|nil misfit whether the call needs another trace, or none could do
function aliasing.misfit(trace, tensors)
  return trace.minds_aliasing and programs.misfit(trace.program, tensors, trace.guards.captured)
    or nil
end

---Only a trace shows what is written. If that overlaps another tensor, a second trace is needed.
---@param f function
---@param tensors hop.Tensor[]
---@param positions table<any, integer>
---@return hop.Trace trace
---@return boolean is_current false if something that `f` read changed during the trace
function aliasing.trace(f, tensors, positions, ...)
  local trace = capture(f, values.pack(...), tensors, positions)
  local is_current = not trace.guards:match(positions)
  if is_current and aliasing.misfit(trace, tensors) == "aliasing" then
    local earlier = trace.program
    trace = capture(f, values.pack(...), tensors, positions, earlier)
    programs.free(earlier)
    is_current = not trace.guards:match(positions) and aliasing.misfit(trace, tensors) ~= "aliasing"
  end
  return trace, is_current
end

return aliasing
