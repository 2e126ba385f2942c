-- hop.compile and hop.explain: a function is traced, fused and replayed for as long as its
-- arguments and all else that it reads are alike.
local aliasing = require "hop.capture.aliasing"
local core = require "hop.core"
local op = require "hop.op"
local own = require "hop.capture.own"
local places = require "hop.capture.places"
local runaway = require "hop.capture.runaway"
local signature = require "hop.capture.signature"
local values = require "hop.values"

local programs = core.programs
local is_tracing, run = programs.is_tracing, programs.run
local pack, unpack = values.pack, values.unpack

-- Benchmarks vary this field. It is not part of the API.
local compile = { fewest_launches_for_a_graph = 4 }

local MOST_TRACES = 64 -- that one compiled function keeps
local MOST_REASONS = 5
local UNSAFE_WRITE = "it writes memory that is read-only, or that it reaches in two unrelated ways"

---@class hop.Compiled
---@field f function
---@field traces table<string, hop.Trace[]> by signature, the last one to be used first
---@field calls integer
---@field trace_count integer
---@field reasons table<integer, string> for the last few traces, by their numbers
---@field arguments { key: string, text: string }[] each of those that were traced last
---@field invalidation? hop.Invalidation by the last call

---@type table<function, hop.Compiled>
local compiled_of = setmetatable({}, { __mode = "kv" })
own.private[compiled_of] = true

-- ---- Why a call needs a trace ----

---@return { key: string, text: string }[]
local function outline_arguments(...)
  local outlines = {}
  for i, argument in pairs({ ... }) do
    outlines[i] = { key = signature.of(argument), text = places.show(argument) }
  end
  return outlines
end

---@param compiled hop.Compiled
---@param key string
---@param tensors hop.Tensor[]
---@param positions table<any, integer>
---@return string? reason nil if the call needs no trace
local function reason_to_trace(compiled, key, tensors, positions, ...)
  local traces = compiled.traces[key]
  if traces then
    local reason
    for _, trace in ipairs(traces) do
      local mismatch = trace.guards:match(positions)
      if not mismatch and aliasing.misfit(trace, tensors) ~= "aliasing" then
        return nil
      end
      reason = reason
        or mismatch and trace.guards:explain(mismatch)
        or "a tensor that it writes changed in how it overlaps another"
    end
    return reason
  end
  local before, now, none = compiled.arguments, outline_arguments(...), { text = "nil" }
  for i = 1, math.max(select("#", ...), #before) do
    local old, new = before[i] or none, now[i] or none
    if old.text ~= new.text then
      return ("argument %d changed from %s to %s"):format(i, old.text, new.text)
    elseif old.key ~= new.key then
      local aspect = "identity, contents or alignment"
      return ("argument %d, %s, changed in its %s"):format(i, new.text, aspect)
    end
  end
  return "the arguments changed in their number, or in which of them are the same"
end

-- ---- Calls ----

---@param trace hop.Trace
local function discard(trace)
  if trace.program then
    programs.free(trace.program)
  end
end

---@param compiled hop.Compiled
local function make_room(compiled)
  local count, oldest, its_key = 0, nil, ""
  for key, traces in pairs(compiled.traces) do
    count = count + #traces
    if not oldest or traces[#traces].used < oldest.used then
      oldest, its_key = traces[#traces], key
    end
  end
  if count >= MOST_TRACES then
    local traces = compiled.traces[its_key]
    discard(table.remove(traces))
    compiled.traces[its_key] = traces[1] and traces
  end
end

---@param trace hop.Trace whose guards have just passed
---@param tensors hop.Tensor[]
---@param positions table<any, integer>
local function replay(trace, tensors, positions)
  local guards = trace.guards
  if not trace.outcome then
    return run(trace.program, tensors, guards.captured)
  end
  local made = { run(trace.program, tensors, guards.captured) }
  return trace.outcome:deliver(guards.objects, positions, made)
end

---@param compiled hop.Compiled
---@param key string
---@param tensors hop.Tensor[]
---@param positions table<any, integer>
local function trace_and_call(compiled, key, tensors, positions, ...)
  local call = compiled.calls + 1
  local last = runaway.follow(compiled.invalidation, key, compiled.traces[key] ~= nil)
  local reason = compiled.trace_count > 0
      and reason_to_trace(compiled, key, tensors, positions, ...)
    or nil
  local trace, is_current = aliasing.trace(compiled.f, tensors, positions, ...)
  if trace.is_transient or not is_current then
    discard(trace)
    return compiled.f(...)
  elseif trace.program then
    programs.build(trace.program, compile.fewest_launches_for_a_graph)
  end

  make_room(compiled)
  trace.used = call
  compiled.traces[key] = { trace, unpack(compiled.traces[key] or {}) }
  local count = compiled.trace_count + 1
  compiled.calls, compiled.trace_count, compiled.invalidation = call, count, nil
  compiled.reasons[count], compiled.reasons[count - MOST_REASONS] = reason, nil
  compiled.arguments = outline_arguments(...)
  if not trace.program or aliasing.misfit(trace, tensors) then
    return compiled.f(...)
  end
  local results = pack(replay(trace, tensors, positions))
  if trace.outcome and trace.outcome.assignments[1] then
    local key_now, _, positions_now = signature.of(...)
    compiled.invalidation = runaway.note(last, trace, key, key_now, positions_now)
  end
  return unpack(results, 1, results.n)
end

---@generic F: function
---@param f F
---@return F
function compile.compile(f, surplus)
  values.need_function("compile", f)
  if surplus ~= nil then
    values.refuse("compile", "takes at most 1 argument, got %s too", values.describe(surplus))
  end
  ---@type hop.Compiled
  local compiled = { f = f, traces = {}, calls = 0, trace_count = 0, reasons = {}, arguments = {} }
  local function call(...)
    -- An outer trace or tape must see the ops themselves.
    local is_recording = op.recording()
    if is_tracing() or is_recording and op.differentiating() then
      return f(...)
    end
    local key, tensors, positions = signature.of(...)
    if is_recording and op.is_differentiated(tensors) then
      return f(...)
    end
    local traces = compiled.traces[key]
    for i = 1, traces and #traces or 0 do
      local trace = traces[i]
      local guards = trace.guards
      local matches = guards:still_match(tensors, positions) or not guards:match(positions)
      local misfit = matches and trace.minds_aliasing and aliasing.misfit(trace, tensors)
      if matches and misfit ~= "aliasing" then
        if i > 1 then
          table.insert(traces, 1, table.remove(traces, i))
        end
        trace.used = compiled.calls + 1
        compiled.calls, compiled.invalidation = trace.used, nil
        if trace.obstacle or misfit or is_recording and op.is_differentiated(guards.captured) then
          return f(...)
        elseif not trace.outcome then
          return run(trace.program, tensors, guards.captured)
        end
        return replay(trace, tensors, positions)
      end
    end
    return trace_and_call(compiled, key, tensors, positions, ...)
  end
  local entry = op.entry(call)
  compiled_of[entry], own.private[compiled] = compiled, true
  return entry
end

-- ---- Explanations ----

---@param compiled hop.Compiled
---@return string
local function tell_history(compiled, key, tensors, positions, ...)
  local count = compiled.trace_count
  local lines = { ("traced %d time%s so far"):format(count, count == 1 and "" or "s") }
  for number = math.max(2, count - MOST_REASONS + 1), count do
    lines[#lines + 1] = ("  trace %d: %s"):format(number, compiled.reasons[number])
  end
  local reason = reason_to_trace(compiled, key, tensors, positions, ...)
  lines[#lines + 1] = reason and "  this call would be traced again: " .. reason
  return table.concat(lines, "\n") .. "\n\n"
end

---Prints the kernels that a compiled `f` would run for these arguments, and runs none of them.
---@param f function
function compile.explain(f, ...)
  values.need_function("explain", f)
  local compiled, key, tensors, positions = compiled_of[f], signature.of(...)
  local history = compiled
    and compiled.trace_count > 0
    and tell_history(compiled, key, tensors, positions, ...)
  local trace, is_current = aliasing.trace(compiled and compiled.f or f, tensors, positions, ...)
  local obstacle = trace.obstacle or is_current and aliasing.misfit(trace, tensors) and UNSAFE_WRITE
  local text = obstacle
      and ("not compiled, as %s: each call runs the function itself"):format(obstacle)
    or programs.describe(trace.program)
  discard(trace)
  -- To the program, a captured tensor is one more argument.
  text = text:gsub("%f[%w]argument(%d+)", function(number)
    return tonumber(number) > #tensors and "captured" .. number or nil
  end)
  print((history or "") .. text)
end

return compile
