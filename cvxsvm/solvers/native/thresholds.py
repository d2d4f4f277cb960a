"""The engine's thresholds. They decide how long a fit takes, and never whether it is verified.

Sizes and costs were set by timing the benchmarks. A *violation* is the most by which two rows' residuals disagree
with optimality, on the scale of the margins.
"""

# The driver.
TINY = 300  # Up to this many rows in all, NumPy alone finishes before Numba would have loaded.
ATTEMPTS, TIGHTENING = 5, 10  # Each asks for a tenth of the last one's gap; beyond that the target is below rounding.
GAP_WORTH_RESUMING = 0.9  # An answer with a larger gap is a worse start than 0.
CLOSE_GAP = 1e-3  # Within this of the optimum, shortening w gains nothing and another attempt may still succeed.
CERTIFIED_TOGETHER = 32  # Points of a path in one pass. With more columns, the product costs as much as the kernel.
SCORES_HELD = 2**23  # For those points, which is 64 MB.
BOUND_SHARE_FOR_SCALING = 0.3  # Of Σ|β|. Below it the free rows set w, and scaling β with C would overshoot.
HARD_GROWTH, HARD_STEPS = 100.0, 20  # The hard margin is sought at C = 100, 100², … over the mean of Kᵢᵢ.
HARD_LARGEST_SUM = 1e14  # Of Σ|β|·Kᵢᵢ, whose rounding is then a hundredth of a margin.
VIOLATION_PER_GAP = 4  # On average a free row is half the violation from b, and has half its room to move.
MOST_VIOLATION_PER_GAP = 50.0  # Few free rows make a violation cheap, but the gap's estimate is rough.
LEAST_VIOLATION = 1e-14  # Residuals near 1 are not known better.
AIM = 1 / 4  # Of the tolerance. The engine only estimates the gap, and the verifier adds its rounding.
TINY_AIM = 1 / 100  # Likewise, where a few more steps cost less than a second attempt.
LIVE_REACH = 0.5  # Rows further than half a margin from moving sit out a round.
NEAR_MISS = 10  # An answer within this factor of its target is not worth another method.
MOST_RESCALING = 256  # Of a box's unit at a time. A rough answer's objective is known to about that share of it.
SETTLED_RESCALING = 4  # After no more than this, a rough answer is still rough enough to finish from.
RESCALINGS = 8  # A backstop: they then span float64's digits.
CANCELLED = 1e-14  # Of what ‖w‖² would be if nothing cancelled. Less is rounding.
LEAST_UNIT = 1e-150  # Beyond this either way, products in a box's unit could leave float64's range.

# Kernels: float32 first, and then float64 near the margin.
ROUGH = 3e-3  # The violation at which the rows near the margin have mostly been found.
NEARLY_DONE = 0.03  # From a smaller violation, a second attempt goes straight to float64.
FLOAT32_ERROR = 9e-8  # Of one kernel entry, relative to its size.
MOST_NOISE = 0.05  # With more float32 noise in the residuals, it cannot tell which rows are near the margin.
MOST_NOISE_AGAIN = 1e-3  # A second attempt needs more from it.
RISKY_BOUND = 300  # Of C·Kᵢᵢ. Above it β may grow until the noise is too large, so that is judged on the way too,
CHECKPOINT = 0.5  # at this violation.
STALE_GROWTH = 50  # A start scaled by this much has scaled its rounding too, so its residuals are computed again.
NEAR_REACHES, NEAR_LEAST = 5, 1e-3  # Rows within so many times the residuals' uncertainty, plus this, are finished.
SIGNS_SETTLED = 3  # A tested row this many uncertainties from the boundary keeps its sign.
FINEST_FLOAT32 = 1e-5  # A smaller violation is left to float64.
FOLD_GAP_FOR_SIGNS, FOLD_GAP = 1e-7, 1e-10  # A score from decisions moves with the root of the gap.
FOLD_VIOLATION = 1e-6  # Likewise: a fold that ends above this is solved again.
FOLD_ATTEMPTS = 3  # Each finds more of the rows near the margin.
FOLD_TIGHTENING = 3  # A fold's target falls by at least this factor each time.
REFINEMENT, LARGE_REFINEMENT = 1000, 3000  # What one float32 correction is asked to divide the violation by.
REFINEMENT_AIM = 0.8  # Of the target, as a correction's own residuals are rough.
ROWS_FOR_REFINEMENT = 500  # A smaller block stays in the processor's cache in float64 too.

# Decomposition.
LARGEST_BLOCK, SMALLEST_BLOCK = 4600, 256  # Rows. The largest is 85 MB in float32.
FRESH_ROWS = 512  # Violators that join the free rows in a block: a tile's width.
COLD_FRESH_ROWS = 128  # From β = 0 every row violates, and a few mend the rest.
BLOCK_PER_FRESH_ROW = 3  # Two draws of fresh rows still leave a third of the block to the free ones.
DRAWN_PER_VIOLATOR, SPARE_DRAWN = 1.25, 8  # Where violators are few, rows that may soon be join them.
BLOCK_REDUCTION = 30  # A block is solved to this fraction of the violation, as the other rows will disturb it anyway.
SMO_STEPS_PER_ROW, SMO_SPARE_ROWS = 30, 1000  # A block that needs more steps is too ill-conditioned for SMO.
SMO_TURN = 16  # Steps within one group before the other's. Finding where to start costs about one step.
SMO_SHRINKS_FROM = 500  # Rows of a block. With fewer, a step costs too little to be worth a copy.
STEPS_BEFORE_SHRINKING = 1  # For each row. A block that needs more is in SMO's long tail.
SHRINKING_REACH, NEAR_SHARE = 0.5, 0.6  # Rows within so many violations of moving go on alone, if at most this share,
SHRUNK_REDUCTION = 30  # until their violation has fallen so many times.
SMO_BURST = 100_000_000  # Entries visited between looks at the clock.
PROGRESS = 0.7  # A round that does not lower the violation to this share of its best is one of waiting.
PATIENCE, ROWS_PER_WAIT, WHOLE_PATIENCE = 30, 300, 10  # Such rounds before giving up; more rows earn more.
END_GAME = 0.1  # Below this violation the free rows are nearly right, so waiting means that precision has run out.
SHRINK_BELOW = 0.4  # With a smaller share of the rows still live, working on them alone pays for the copy.
TREND_MEMORY = 10  # Rounds in the running mean of the residuals.
CHEAP_MATRIX = 4e8  # Multiplications. A whole matrix for less takes no longer than the rounds that would avoid it.
WIDE, FAIRLY_WIDE = 200, 40  # From so many multiplications an entry, reading a column back beats computing it again,
FEW_ROWS, FEW_ROWS_REUSED = 5000, 8000  # the second only while the columns are short or will serve many solves.
REPEATED_SHARE = 3 / 4  # With fewer points than this for each row, a column is computed for the points alone.
LEAST_CACHE = 1024  # Columns. Fewer do not hold one block.
CACHE_SHARE = 2 / 3  # Of the memory budget. The rest is for the block.
REFILLED_COLUMNS = 256  # Replaced at a time, which bounds the copy that scattered slots need.
FREE_SHARE_FOR_WHOLE = 1 / 3  # With more of the rows free, most columns will be needed anyway.
SMO_TURNS = 1, 4  # On a block, SMO gets two turns, of so many times what a few factorisations would take.
FACES_FOR_A_TURN = 10  # The active-set method's steps after a turn, times that number.
THREADED_ENTRIES = 2e6  # Less work does not pay for waking a thread.

# The linear kernel.
NARROW = 400  # Up to this many columns, Newton's system is cheap whatever the rows.
COMPILED_ENTRIES = 20_000  # Fewer non-zeros do not pay for loading coordinate descent.
THINNING = 8  # The start comes from one row in this many,
SAMPLE_PER_COLUMN, LEAST_SAMPLE = 6, 200  # if that leaves each side enough rows to fix w roughly.
SAMPLE_GAP = 1e-2  # The sample's own error is larger than this.
POLISHED_ROWS = 1000  # Up to here the active-set method is always cheap enough to follow.

# Newton's method.
NEWTON_ROUNDS, NEWTON_STEPS = 80, 300  # Backstops: σ spans float64's range in fewer rounds.
LOST_ROUNDS = 2  # A round that uses all its steps is being steered by rounding, and more of them only waste time.
STALLED_ROUNDS, STALLING_GAP = 4, 1e-6  # Near the end, so many rounds without halving the gap mean rounding.
FIRST_SIGMA = 10  # Over the mean of Kᵢᵢ, which makes the first corner about as wide as the margin.
CURVED_SIGMA = 1e4  # The same for a curved loss. Up to here its own corner is wide enough to need no rounding.
RESUMED_SIGMA = 20  # Times the largest |β|: a good start needs only a narrow corner.
LARGEST_SIGMA = 1e7  # Times the largest |β|. The rounding in β is σ times that in the residuals.
LEAST_TYPICAL = 1e-7  # Of a box's unit. Smaller residuals have lost half their digits, and must not raise σ further.
SIGMA_GROWTH_EASY, SIGMA_GROWTH, SIGMA_GROWTH_HARD = 25, 5, 3  # σ grows faster after a round of fewer steps:
EASY_STEPS, HARD_STEPS_IN_A_ROUND = 2, 12  # at most the first, or at least the second.
SCREENED_ENTRIES = 100_000  # With less work in a pass over the rows, choosing among them costs more than it saves.
SCREENED_ROWS_PER_COLUMN = 4  # With fewer, most rows are near the corner anyway.
SPARSE_COST = 4  # A non-zero takes about as long as so many dense entries.
FIRST_REACH, WIDENINGS = 0.5, 12  # Rows further than half a margin from the corner are at first left out of a round.
DIRECT_SPARSE, DIRECT_DENSE = 2500, 10_000  # Larger systems are solved by conjugate gradients.
ALWAYS_BY_COLUMNS, ALWAYS_BY_COLUMNS_COMPILED = 150, 400  # So narrow a system is cheap however few rows it has.
COMPILED_HESSIAN = 100_000  # Entries that pay for loading Numba.
RIDGE = 1e-14  # Relative to the diagonal: just above what rounding takes from it.
EXACT_SEARCH = 1e-6  # A line search that leaves this share of the slope has found the minimum,
GOOD_SEARCH = 1 / 5  # and one that leaves this share has gone far enough.
SEARCH_GROWTH, SEARCH_TRIES = 4, 30  # A step that falls short grows so, until it spans float64's digits.
ROUND_ACCURACY = 1 / 100  # A round ends when a step would gain this share of its proximal term,
LEAST_GAIN = 1e-9  # or this share of the gap that is allowed.
COLUMNS_PER_ROW = 1.5  # The columns' system is kept up to date cheaply, so it may be this much the larger.
ENTRIES_SUMMED, LEAST_ROWS_SUMMED = 2**17, 512  # At a time, so that the dense copy stays in the processor's cache.
ITERATIVE_ACCURACY, ITERATIVE_STEPS = 1e-3, 500  # A rough direction still descends, and the line search is exact.
RIDGE_GROWTH, RIDGE_TRIES, LEAST_RIDGE = 100, 12, 1e-15  # From rounding's size to well above the diagonal's.

# Coordinate descent.
STIFFNESS = 0.01  # Of the penalty on Σβ, relative to a row's curvature. A larger one slows every step.
COORDINATE_BURST = 2e8  # Non-zeros visited between looks at the clock.
COORDINATE_STALLS = 25  # Rounds without halving the gap before Newton's method takes over,
ROUND_COST = 150  # or as many as its factorisations would pay for, at so many of their steps for each non-zero.
FIRST_VIOLATION, FIRST_SWEEPS = 0.1, 5  # The first round only sorts the rows roughly, in so many passes.
LATER_SWEEPS, ROW_OVERHEAD = 6, 10  # Passes over the live rows, where a row costs so many non-zeros to reach.
ROUND_REDUCTION = 100  # The most by which a round is asked to divide the violation.
FACE_REDUCTION = 1e-3  # The most that is asked of conjugate gradients, as the face may still change.
STEP_LENGTHS = 1.0, 0.5, 0.2  # Clipping to the box can spoil the whole step.
LONG_RUN, SHORT_RUN = 80, 15  # Steps of conjugate gradients on a face that has, or has not, stayed the same.

# The active-set method.
AMPLE_WORK, BLOCK_WORK, QUICK_WORK = 3e10, 3e9, 3e8  # Multiplications allowed for factorisations: seconds to moments.
FACTORISATION_OVERHEAD = 200  # Rows that stand for the fixed cost of one.
FACES_PER_ROW, SPARE_FACES, LEAST_FACES = 10, 100, 3  # More would be cycling, and fewer can mend nothing.
MANY_AT_ONCE = 60  # From this many free rows, a factorisation is dear enough to change several rows for each,
ROWS_PER_ENTRANT = 8  # but only one for so many free rows, or most would leave again.
NOISE_ROUNDINGS = 8  # A residual within so many roundings of its terms' size counts as 0.
NOISY_DRIFT = 1e-10  # From so much rounding in a margin, the rounding in Σβᵢφᵢ must not steer w.
DEPENDENT_ROUNDINGS = 1e3  # A row of length 1 within so many roundings of the others' span depends on them.
QR_ENTRIES = 200_000  # Up to here, a face is factorised from the rows, which does not square the conditioning.
DUST = 1e-11  # A β this near an end of its box, relative to the largest, is rounding,
DUST_IN_A_MARGIN = 1e-9  # if putting it there moves its own margin by no more than this.

# A task whose whole matrix is at hand.
BURST, ROWS_PER_BURST_STEP = 12, 16  # Steps of SMO between looks at the free rows: so many, and one for so many rows.
STEP_COST = 4  # A step of SMO, for each row, in multiplications of a factorisation.
WHOLE_WORK, WHOLE_SPARE_ROWS = 300, 300  # Past so many multiplications for each entry, the other methods do better.
WHOLE_SHRINKS_FROM = 300  # Rows. With fewer, a step on them all costs little more than one on a few.
WHOLE_ROUGH, WHOLE_ROUGH_STEPS = 0.02, 3  # A violation that sorts the rows, and the steps allowed for it for each row.
WHOLE_REACH = 0.01  # The rows within this of moving then go on by themselves, if they are at most NEAR_SHARE of all.
FACE_RIDGE = 1e-12  # Of the diagonal. Along a flat direction it gives a step so long that it ends at the box.
WHOLE_AIM = 1 / 10  # Of the tolerance. A miss would cost many times the whole solve.
SLOPE_ROUNDING = 1e-15  # Of the root of Σβᵢ²Kᵢᵢ·Kⱼⱼ. A smaller violation is noise.
WHOLE_DUST = 1e-12  # Of the largest β. One this near an end of its box would fix b, where b is free.
SAME_POINT, SAME_SLOPE = 1e-15, 1e-7  # Squared distance over the diagonal, and a slope over the unit, for twins.
FOLD_ENTRIES = 3e7  # Folds times entries between looks at the clock, counting a hundredth of the matrix for each.
WHOLE_FOLDS, WHOLE_FOLDS_LINEAR = 4000, 1500  # Rows up to which a few folds are quicker on the whole matrix.
STACKED_ROWS = 3000  # Beyond this, float32 and the rows that are never needed save more than the calls cost.
STACKED_NARROW = 1500  # Up to here, or KEPT_ROWS if they are wide, one pass in float64 beats the engine's three.
WORK_OF_A_TASK = 4e7  # Multiplications that take as long as the calls to solve and certify one task by itself.
FOLDS_WORTH = 2  # Times that. Folds make more calls, but the engine solves them only as far as their scores need.
LINEAR_ENTRY = 50  # Multiplications' worth of SMO for an entry of XXᵀ, beyond its inner product.
STACKED_LINEAR, STACKED_CURVED = 900, 300  # Rows of one task. With more, Newton's method on w is quicker than SMO.
STACKED_PIECE, PIECES_PER_CORE = 500_000, 4  # Entries of the tasks' matrices that pay for a thread; and for even loads.
KEPT_ROWS = 2048  # Up to here the matrix's 32 MB are kept for the next fit, as fresh pages cost as much as its entries.
BLACKBOARD = 40  # Rows times tasks. Someone who fits so few does so once, and should not wait for Numba to compile.
VANISHED = 1e-12  # Of Σ|β|·Kᵢᵢ. A smaller ρ is what rounding leaves of 0.
STACKED_CELLS = 2**23  # Rows times tasks. A table of them then takes 64 MB.
LARGEST_PAIR = 5000  # Rows. Beyond this, float32 and the entries that are never needed save more than sharing does.
PAIR_ENTRIES = 1.6  # Over its rows squared: for the block between the classes, its own rows, and those near the margin.
