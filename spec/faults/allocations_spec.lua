-- Each allocation fails in turn: see sweep.h. HOP_EVERY_FAILURE=1 takes every turn, in place of an
-- even spread of them.
local Folder = require "spec.support.folder"
local host = require "spec.support.host"

local on_mock = os.getenv "HOP_MOCK" ~= nil
local MOST_TURNS = os.getenv "HOP_EVERY_FAILURE" and 1 << 30
  or on_mock and (host.sanitized and 4 or 12)
  or host.sanitized and 20
  or 48

-- The CPU takes every op, a family at a time. The test runtime compiles each kernel in each turn.
local FAMILIES = require("hop.values").sorted_keys(require("spec.support.op_calls").names)
local OPS =
  "trace matrix_diag matrix_set_diag matrix_diag_part gather pad amax mul concat layer_norm "
local ON_A_DEVICE =
  "data random in_place long_sums second_derivative compile compiled_writes expression npy "

local SCENARIOS = on_mock
    and {
      host = OPS .. ON_A_DEVICE .. "tensors calls loans kernel tuning",
      device = OPS .. ON_A_DEVICE .. "tensors calls loans kernel tuning",
      lua = "compile kernel tuning",
    }
  or {
    host = table.concat(FAMILIES, " ")
      .. " "
      .. ON_A_DEVICE
      .. "tensors calls loans explain safetensors "
      .. "new_interpreter new_sandbox interpreter sandbox tables sandbox_tables host_op",
    lua = OPS .. ON_A_DEVICE .. "sort sgd_step extra.pdist explain safetensors npz first_use",
  }

describe("an allocation that fails", function()
  local program, folder

  lazy_setup(function()
    program, folder = host.c_program "spec/faults/allocations.c", Folder.new()
  end)

  lazy_teardown(function()
    os.remove(program)
    folder:remove()
  end)

  -- A real runtime's own allocations would fail too, so a card is left out.
  local function sweep(allocator, scenario, settings)
    local command = "%s HOP_DEVICE=%s HOP_MOCK_LOG= OMP_NUM_THREADS=1 XDG_CACHE_HOME=%s %s %s %d %s"
    local device, root = on_mock and "gpu" or "cpu", host.quote(folder.root)
    local turns = scenario == "extra" and MOST_TURNS // 4 or MOST_TURNS -- each traces 25 ops
    return host.run(
      command:format(settings or "", device, root, program, allocator, turns, scenario)
    )
  end

  local function assert_survives(...)
    local result = sweep(...)
    assert.same({ 0, "" }, { result.status, result.stderr })
    assert.matches("^%d+ turns, [1-9]%d* errors\n$", result.stdout)
    assert.equal("", folder:run "find . -name '*.tmp'")
  end

  for _, allocator in ipairs({ "host", "device", "lua" }) do
    for scenario in (SCENARIOS[allocator] or ""):gmatch "%S+" do
      it(("gives an error, and loses nothing: %s, %s"):format(allocator, scenario), function()
        assert_survives(allocator, scenario)
      end)
    end
  end

  if on_mock then
    it("does the same when kernels come from the disk cache", function()
      assert_survives("host", "kernel", "KEEP_DISK_CACHE=1")
    end)
  end

  if not on_mock then
    it("is not taken for damage to an .npz, though libzip itself may leak", function()
      local result = sweep("host", "npz")
      assert.matches("^%d+ turns, [1-9]%d* errors\n$", result.stdout)
      assert.equal("", (result.stderr:gsub("leaked %S+ of malloc\n  when [^\n]*\n", "")))
    end)
  end

  it("is seen to leak, or to spoil a result", function()
    local result = sweep("host", "planted")
    assert.equal(1, result.status)
    assert.matches("^a wrong result\n.*leaked 1 of malloc\n", result.stderr)
  end)
end)
