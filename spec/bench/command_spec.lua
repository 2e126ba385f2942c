local Folder = require "spec.support.folder"
local bench = require "hop.bench"
local command = require "spec.bench.command"
local host = require "spec.support.host"
local json = require "dkjson"
local sizes = require "hop.bench.sizes"

describe("hopsh bench #hopsh", function()
  local folder, times, timed, last_options
  local real = { bench.bench, bench.copy_gbps, sizes.ELEMENTS }

  -- The clock is not under test: each timing takes the next of `times`, and the last one repeats.
  before_each(function()
    folder, times, timed = Folder.new(), { 10 }, 0
    sizes.ELEMENTS = { cpu = { 2 ^ 8, 2 ^ 12 } }
    function bench.copy_gbps()
      return 8
    end
    function bench.bench(f, o)
      f()
      timed, last_options = timed + 1, o
      local us = times[math.min(timed, #times)]
      local gbps = o.bytes and o.bytes / us / 1e3
      return {
        device_us = us,
        wall_us = us + 1,
        noise = 0.01,
        launches = 1,
        gbps = gbps,
        copy_share = gbps and gbps / 8,
      }
    end
  end)
  after_each(function()
    bench.bench, bench.copy_gbps, sizes.ELEMENTS = table.unpack(real)
    folder:remove()
  end)

  -- @NAME is a file in the scratch folder.
  local function run(line, cases)
    if cases then
      line = line .. " --cases " .. folder:write("cases.csv", cases)
    end
    return command("bench", "--device cpu " .. line:gsub("@", folder:path ""))
  end

  local function run_mine(line, cases)
    return run("--load spec/bench/ops.lua " .. line, cases)
  end

  it("says so if a row timed the fallback of an op that has kernels", function()
    local ran = run_mine("with_kernel", "shape\n3 5\n")
    assert.matches("fwd[^\n]*, without its kernels\n[^\n]*bwd[^\n]* us\n", ran.stderr)
    assert.matches("\n1 timed the op's fallback, since none of its kernels ran\n", ran.stdout)
  end)

  it("shows progress, and reports each row's figures", function()
    local ran = run("--cache cold", "op,direction,shape,value,pads\npad,fwd,1000,7,0 8000\n")
    assert.equal(0, ran.status)
    local arguments = "%[1000%] pads=%[0, 8000%] value=7"
    assert.matches(
      "^%[1/1%] row 0: pad fwd float32 " .. arguments .. ": verified, 10.00 us\n$",
      ran.stderr
    )
    assert.matches("A cold cache. A large copy moves 8.00 GB/s", ran.stdout)
    assert.matches("device_us +wall_us +noise +launches +GB/s +of copy\n", ran.stdout)
    assert.matches(arguments .. " +10.0 +11.0 +1.0%% +1 +4.00 +50.0%%\n", ran.stdout)
    assert.equal("cold", last_options.cache)
  end)

  it("picks sizes for every built-in op, and verifies both directions", function()
    sizes.ELEMENTS = { cpu = { 2 ^ 8 } }
    local ON_BITS = "bitwise_and bitwise_or bitwise_xor bitwise_not left_shift right_shift"
    local seen = {}
    for _, arguments in ipairs({ "--dtype float16", ON_BITS }) do
      local ran = run(arguments .. " --json @all.json")
      assert.equal(0, ran.status, ran.stdout)
      for _, row in ipairs(json.decode(folder:read "all.json").rows) do
        seen[row.op .. " " .. row.direction] = row.status
      end
    end
    for _, record in ipairs(require("hop.ops").records) do
      assert.equal("verified", seen[record.name .. " fwd"], record.name)
      assert.equal(record.backward and "verified", seen[record.name .. " bwd"], record.name)
    end
  end)

  it("grows a user's sample as far as the op allows", function()
    local ran = run_mine "scale relu blend"
    assert.equal(0, ran.status, ran.stdout)
    assert.matches("scale +fwd +float32 +%[12, 20%].*scale +bwd +float16 +%[48, 80%]", ran.stdout)
    assert.matches("blend +fwd +float32 +%[1280, 3%] weights=%[1280, 1%]", ran.stdout)
    assert.matches("\n20 verified against the float64 references, 0 failed\n$", ran.stdout)
  end)

  it("draws the tensors among the options, from a sample or from a table", function()
    folder:write(
      "weighted.lua",
      [[
      local function weighted(x, o) return x * o.weight end
      hop.op {
        name = "weighted", inputs = { "x" }, options = { weight = false },
        tensor_options = { weight = true }, forward = weighted, reference = weighted,
        backward = function(dy, _, o) return weighted(dy, o) end,
        samples = { { x = { 3, 5 }, weight = { 5 } } },
      }
    ]]
    )
    local ran = run "--load @weighted.lua"
    assert.equal(0, ran.status, ran.stdout .. ran.stderr)
    assert.matches("weighted +bwd +float16 +%[12, 20%] weight=20", ran.stdout)
    folder:write("t.csv", "op,shape,target_shape,target_bound,weight\ncross_entropy,9 4,9,4,4\n")
    ran = run "--cases @t.csv"
    assert.matches("weight=4.*\n2 verified", ran.stdout .. ran.stderr)
  end)

  it("takes a mask, and an option that is a function", function()
    assert.equal(0, run_mine("masked --json @r.json").status)
    local row = json.decode(folder:read "r.json").rows[1]
    assert.same({ { x = { 12, 20 }, mask = { 20 } }, "a function" }, { row.inputs, row.options.f })
  end)

  it("gives no GB/s for a view", function()
    assert.matches(" 1 +%- +%-\n", run("sum --direction bwd", "shape\n9 9\n").stdout)
  end)

  for line, message in pairs({
    ["missed_tail --direction fwd"] = "element 11999 is 9, expected ",
    ["wrong_slope --direction bwd"] = "its slope in a random direction is ",
    ["infinite_slope --direction bwd --dtype float16"] = "12000 elements are infinite",
    ["flat_maximum --direction bwd --dtype float16"] = "its slope in a random direction is 0",
    ["missed_gradient --direction bwd --dtype bfloat16"] = "element 11999 is 9, expected ",
    ["softmax_without_its_sum --direction bwd --dtype bfloat16"] = "element ",
    clears_its_input = "it changes one of its inputs",
    number = "it returns no tensor",
    wrong_log = "element 0 is ",
  }) do
    it("does not time " .. line, function()
      local cases = ("shape,dtype\n100 120,%s\n"):format(line:match "%w*float16" or "float32")
      local ran = run_mine(line .. " --csv @out.csv", cases)
      assert.same({ 1, 0 }, { ran.status, timed })
      assert.matches("FAILED row 0: [^\n]*%[100, 120%]: " .. message, ran.stdout)
      assert.matches(',failed,"?' .. message, folder:read "out.csv")
    end)
  end

  it("verifies a gradient that rightly overflows", function()
    local ran = run_mine("steep --direction bwd", "shape,dtype\n100 120,float16\n")
    assert.matches("\n1 verified", ran.stdout)
  end)

  it("allows what a right backward loses in 16 bits, whatever its reference's formula", function()
    local rows = "shape,dtype\n16 1024,float16\n16 1024,bfloat16\n"
    assert.matches("\n2 verified", run_mine("softmax --direction bwd", rows).stdout)
    rows = "shape,dtype\n20000 2,bfloat16\n"
    assert.matches("\n1 verified", run_mine("standardize --direction bwd", rows).stdout)
  end)

  for _, line in ipairs({ "replays", "replays_by_address", "scale --against replays" }) do
    it("verifies again after timing, on fresh values: " .. line, function()
      local ran = run_mine(line, "shape,direction\n4 4,fwd\n")
      assert.same({ 1, line:find "against" and 2 or 1 }, { ran.status, timed })
      assert.matches("FAILED row 0: [^\n]*after it was timed: element 0 is", ran.stdout)
    end)
  end

  it("verifies a built-in op again too", function()
    local hop = require "hop"
    local neg = hop.neg
    finally(function()
      hop.neg = neg
    end)
    function hop.neg(x)
      return timed == 0 and neg(x) or x:clone()
    end
    assert.matches("after it was timed", run("neg", "shape,direction\n4,fwd\n").stdout)
  end)

  it("runs all of hop.extra", function()
    sizes.ELEMENTS = { cpu = { 2 ^ 8 } }
    local ran = run "extra --dtype float32 --json @all.json"
    assert.equal(0, ran.status, ran.stdout .. ran.stderr)
    local seen = {}
    for _, row in ipairs(json.decode(folder:read "all.json").rows) do
      seen[row.op] = seen[row.op] ~= "unverified" and row.status or seen[row.op]
    end
    for name in pairs(require "hop.extra") do
      assert.equal("verified", seen["extra." .. name], name)
    end
  end)

  it("sizes an op by its result, if that outgrows its input", function()
    sizes.ELEMENTS = { cpu = { 2 ^ 12, 2 ^ 24 } }
    local found = sizes.cases({ require("hop.op").records["extra.pdist"] }, "cpu")
    assert.same({ 4096, 16 }, found[2].sample.x)
  end)

  it("times what no reference can judge, and says so", function()
    local ran = run("--direction fwd", "op,shape,p\ndropout,9,0.5\nextra.pdist,101 2,\n")
    assert.equal(0, ran.status, ran.stderr)
    assert.matches("2 timed but not verified: the op has no reference", ran.stdout)
  end)

  it("gives indices the earlier run's bound, unless the table has its own", function()
    local columns = "op,direction,shape,indices_shape"
    local row = "\ntake_along_axis,fwd,2 9,2 3"
    folder:write("old.csv", columns .. ",indices_bound,device_us" .. row .. ",2,20\n")
    assert.matches("indices_bound=2 +20.0 +10.0", run("--against @old.csv", columns .. row).stdout)
    local stated = run("--against @old.csv", columns .. ",indices_bound" .. row .. ",9")
    assert.matches("has a device_us for none of these rows", stated.stderr)
  end)

  it("marks the rows that it could not verify", function()
    local ran = run_mine("bare scale --direction fwd --reference-limit 50", "shape\n9 9\n")
    assert.matches("bare [^\n]*%(not verified%).*scale [^\n]*%(not verified%)", ran.stdout)
    assert.matches(
      "\n0 verified.*\n1 timed .*reference%-limit\n1 timed .*no reference\n",
      ran.stdout
    )
  end)

  it("keeps a user's text as text in each file", function()
    local note = [[=1+2,"x"|<b>&*_y_]]
    local cases = ('shape,note,noise\n2 2,"%s",-3\n'):format(note:gsub('"', '""'))
    local outputs = "--csv @r.csv --json @r.json --markdown @r.md --svg @r.svg"
    assert.equal(0, run_mine("scale --direction fwd " .. outputs, cases).status)
    assert.matches([[,-3,"'=1+2,""x""|<b>&*_y_",]], folder:read "r.csv", 1, true)
    assert.matches([[note==1+2,"x"\|\<b\>\&\*\_y\_ |]], folder:read "r.md", 1, true)
    assert.matches([[note==1+2,"x"|&lt;b&gt;&amp;*_y_</text>]], folder:read "r.svg", 1, true)
    local row = json.decode(folder:read "r.json").rows[1]
    assert.same(
      { { note = note, noise = -3 }, { 2, 2 }, 0.01 },
      { row.options, row.shape, row.noise }
    )
    local again = run_mine "--against @r.csv"
    assert.matches("option_noise=-3 note=" .. note, again.stdout, 1, true)
  end)

  describe("--against", function()
    local CASES = "op,dtype,shape,k\ntrace,float32,4 4,-1\nmatrix_diag_part,float16,4 4,-1 1\n"

    it("compares with an earlier run, and takes its rows", function()
      run("--csv @old.csv", CASES)
      times, timed = { 5, 2.5, 10.4, 40 }, 0
      local ran = run "--against @old.csv --markdown @new.md --svg @new.svg"
      assert.equal(0, ran.status)
      assert.matches(
        "old us +new us +speed%-up\ntrace +fwd +float32 +%[4, 4%] offset=%-1 +10.0 +5.00 +2.00\n",
        ran.stdout
      )
      assert.matches(
        "all +float32 +float16\nfwd +1.39 +2.00 +0.96\nbwd +1.00 +4.00 +0.25\n",
        ran.stdout
      )
      assert.matches(
        "Rows lost:\nop[^\n]*\nmatrix_diag_part +bwd [^\n]* 0.25\n\n1 of 4 rows lost",
        ran.stdout
      )
      assert.matches(
        "%*%*Rows lost%*%*\n\n| op .* |\n| %-+ .*: |\n| matrix_diag_part | bwd",
        folder:read "new.md"
      )
      assert.matches("40.0 us, 0.25x, lost", folder:read "new.svg")
    end)

    it("warns of a run from another device, or that does not say how it was timed", function()
      run("--csv @old.csv", CASES)
      local same = run "--against @old.csv"
      assert.not_matches("Warning", same.stdout .. same.stderr)
      folder:write("old.csv", "op,shape,device_us,device\ntrace,4 4,3,Abacus\n")
      local ran = run "--against @old.csv"
      for _, text in ipairs({ ran.stdout, ran.stderr }) do
        assert.matches("old.csv was timed on another device, Abacus; this run is on CPU", text)
        assert.matches("old.csv does not say whether its cache was warm or cold", text)
      end
    end)

    it("fails with --fail-slower only on a loss that repeats", function()
      run("trace --direction fwd --csv @old.csv", CASES)
      for status, later in pairs({ [0] = { 30, 30, 10.9 }, [1] = { 30, 11.5 } }) do
        times, timed = later, 0
        assert.equal(status, run("--against @old.csv --fail-slower").status)
      end
    end)

    it("allows for the noise of the old run, however it was saved", function()
      times = { 14 }
      for status, noise in pairs({ [0] = "0,45", [1] = "4,5%" }) do
        folder:write(
          "old.csv",
          "op;direction;shape;device_us;noise\ntrace;fwd;4 4;10,000;"
            .. noise
            .. "\n;;;;\ntrace;fwd;5 5;20,5;0"
        )
        assert.equal(status, run("--against @old.csv --fail-slower").status)
      end
    end)

    it("lets no noise excuse a row that takes three times as long", function()
      times = { 30 }
      folder:write("old.csv", "op,direction,shape,device_us,noise\ntrace,fwd,4 4,10,4.3\n")
      assert.equal(1, run("--against @old.csv --fail-slower").status)
    end)

    it("matches rows by their arguments, not their order", function()
      folder:write(
        "old.csv",
        "op,direction,shape,offset,device_us\ntrace,fwd,4 4,1,70\ntrace,fwd,4 4,,30\n"
      )
      local ran = run("trace --direction fwd --against @old.csv", "shape,k\n4 4,0\n4 4,2\n")
      assert.matches("%[4, 4%] +30.0 +10.0 +3.00\n[^\n]*offset=2 +%- +10.0 +%-\n", ran.stdout)
      assert.matches("0 of 1 rows lost beyond noise, and 1 with no old time", ran.stdout)
    end)

    it("compares with another op, on that op's rows", function()
      times = { 30, 10 }
      local ran =
        run_mine("rescale --against scale", "op,direction,shape,by\nscale,fwd,4 4,3\npad,fwd,1\n")
      assert.matches(
        "scale us +new us +speed%-up\nrescale +fwd +float32 +%[4, 4%] by=3 +30.0 +10.0 +3.00\n",
        ran.stdout
      )
    end)

    it("verifies the other op too", function()
      local ran = run_mine("scale --direction fwd --against missed_tail", "shape\n4 4\n")
      assert.equal(1, ran.status)
      assert.matches("--against missed_tail: element 15 is 9", ran.stdout, 1, true)
    end)
  end)

  for line, message in pairs({
    ["tracer"] = 'there is no op "tracer"',
    ["trace --cache hot"] = "--cache",
    ["trace --fail-slower"] = "--fail-slower needs --against",
    ["--against trace"] = "name the op to compare with trace",
    ["add --against trace"] = "add and trace take different inputs",
    ["trace --rows 99"] = "no row matches",
    ["--cases @absent.csv"] = "absent.csv: No such file",
    ["trace --csv @absent/out.csv"] = "out.csv: No such file",
    ["--cases @old.csv --csv @old.csv"] = "--cases and --csv both name",
    ["--against @old.csv --cache cold"] = "old.csv was timed with --cache warm",
    ["--against @bare.csv"] = "bare.csv has a device_us for none of these rows",
    ["--cases @bare.csv --against @old.csv"] = "old.csv has a device_us for none of these rows",
  }) do
    it("refuses " .. line, function()
      local old = "op,shape,device_us,cache\ntrace,4 4,3,warm\n"
      folder:write("old.csv", old)
      folder:write("bare.csv", "op,shape\nneg,4\n")
      local ran = run(line)
      assert.same({ 2, "", 0, old }, { ran.status, ran.stdout, timed, folder:read "old.csv" })
      assert.matches(message, ran.stderr, 1, true)
    end)
  end

  it("names a column that nothing reads", function()
    assert.matches("no op has a use for ofset\n", run("trace", "shape,ofset\n4 4,1\n").stderr)
  end)

  it("runs in hopsh, with a real clock", function()
    local cases = folder:write("cases.csv", "op,shape\ntrace,8 8\n")
    local ran = host.run(("%s bench --device cpu --cases %s"):format(host.hopsh, cases))
    assert.equal(0, ran.status, ran.stderr)
    assert.matches(
      "\ntrace +bwd +float32 +%[8, 8%] +[%d.]+ +[%d.]+ +[%d.]+%% +%d+ +[%d.]+ +[%d.]+%%\n",
      ran.stdout
    )
  end)
end)
