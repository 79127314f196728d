<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="inferdiff" tests="10" failures="1" skipped="0" errors="0">
    <testcase classname="pool.onnxruntime.cpu" name="status: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: both run.</system-out>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="outputs: 1.18 to 1.19">
      <failure message="pool on ONNX Runtime 1.18 → 1.19: output y differs by 0.464, where its values reach 0.721.">Turning off the optimiser pass Pad_Fusion restores the outputs. Against 1.18, latency is about 0.88×.
Setting optimization to none restores the outputs. Against 1.18, latency is about 0.88×.</failure>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="latency: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: latency fell: 23.3 µs → 18.6 µs, 0.80× [0.73–0.87].</system-out>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="latency_p99: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: p99 latency is the same: 104 µs → 45.5 µs, about 0.44×; a change under 1 ms is no finding.</system-out>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="cpu_time: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: CPU time is inconclusive: 27.4 µs → 20.4 µs, 0.75× [0.50–1.12].</system-out>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="peak_memory: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: peak memory is the same: 51.1 MiB → 51.5 MiB, 1.01× [1.00–1.02].</system-out>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="leak: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: no leak; a leak of 14 B for each inference, or 542 B for each load, would have shown.</system-out>
    </testcase>
    <testcase classname="rows.onnxruntime.cpu" name="status: 1.18 to 1.19">
      <system-out>rows on ONNX Runtime 1.18 → 1.19: both run.</system-out>
    </testcase>
    <testcase classname="rows.onnxruntime.cpu" name="outputs: 1.18 to 1.19">
      <system-out>rows on ONNX Runtime 1.18 → 1.19: outputs are identical on 2 shapes.</system-out>
    </testcase>
    <testcase classname="rows.onnxruntime.cpu" name="peak_memory: 1.18 to 1.19">
      <system-out>rows on ONNX Runtime 1.18 → 1.19: peak memory is the same: 50.8 MiB → 51.2 MiB, 1.01× [1.00–1.02].</system-out>
    </testcase>
  </testsuite>
</testsuites>
