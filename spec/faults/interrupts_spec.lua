-- Ctrl-C, for a script or a command. spec/hopsh/repl_spec.lua has it at the prompt.
local host = require "spec.support.host"

-- The signal follows the first output. A process that outlives it is killed, which gives 137.
local INTERRUPT = [[
  exec 3< <(exec timeout -s KILL 60 env --default-signal=INT \
    sh -c 'echo $$; exec "$@"' sh %s --device cpu %s 2>&1)
  read -r pid <&3 && read -rn1 <&3 && kill -INT "$pid"
  wait $!
]]

local function interrupted(arguments)
  return host.run("bash -c " .. host.quote(INTERRUPT:format(host.hopsh, arguments))).status
end

describe("Ctrl-C ends", function()
  for name, code in pairs({
    ["a loop"] = "spin()",
    ["a loop in a coroutine"] = "coroutine.wrap(spin)()",
    ["a loop that catches errors"] = "while true do pcall(spin) end",
    ["a long op"] = "local x = hop.ones({}):expand { 2^28 } start() while true do x:sum() end",
    ["a benchmark"] = "hop.bench(spin)",
  }) do
    code = "local function start() print(('.'):rep(10000)) end " -- more than a pipe's buffering
      .. "local function spin() start() while true do end end "
      .. code
    it(name, function()
      assert.equal(130, interrupted("-e " .. host.quote(code)))
    end)

    if name ~= "a benchmark" then
      it(name .. ", in a sandbox", function()
        assert.equal(130, interrupted("--limit milliseconds=100000 -e " .. host.quote(code)))
      end)
    end
  end

  it("hopsh bench", function()
    assert.equal(130, interrupted "bench")
  end)
end)
