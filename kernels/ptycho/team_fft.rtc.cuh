/* An unnormalised FFT of one line by a team of threads, in two steps with one trip through shared memory.
 *
 * The inverse is the mirror of the forward transform, so neither sorts its result. In between them a thread only
 * writes the places that it has just read: as long as the two alternate, each needs a single barrier. */
#ifndef KERNELS_TEAM_FFT_RTC_CUH
#define KERNELS_TEAM_FFT_RTC_CUH

#include "common/dft.rtc.cuh"

/* `Exchange` offers at(k, member), a place in the team's shared memory for k < HELD, and sync(), its barrier. */
template <int LENGTH, int TEAM, class Exchange>
struct TeamFft {
    static constexpr int HELD = LENGTH / TEAM, GROUPS = (HELD + TEAM - 1) / TEAM, MOST = GROUPS * TEAM;

    /* at[j] is point member + TEAM j. */
    struct Image {
        float2 at[HELD];
    };

    struct Spectrum {
        float2 at[GROUPS][TEAM];
    };

    const int member;
    const Exchange exchange;
    float2 twiddles[HELD];

    TeamFft(int member, Exchange exchange) : member(member), exchange(exchange) {
#pragma unroll
        for (int k = 1; k < HELD; k++)
            twiddles[k] = TWIDDLES<HELD, TEAM, -1>.at[k][member];
    }

    bool holds(int group) const {
        return (group + 1) * TEAM <= HELD || member + group * TEAM < HELD;
    }

    /* Calls visit(group, t, k) for each entry at[group][t] of a spectrum that this thread holds. Its frequency is
     * member + k: as k is a constant, addresses cost nothing. */
    template <class Visit>
    void each_frequency(Visit visit) const {
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            if (holds(group)) {
#pragma unroll
                for (int t = 0; t < TEAM; t++)
                    visit(group, t, TEAM * group + HELD * t);
            }
        }
    }

    /* Calls visit(j, x) for each entry at[j] of an image, which is point member + x. */
    template <class Visit>
    void each_point(Visit visit) const {
#pragma unroll
        for (int j = 0; j < HELD; j++)
            visit(j, TEAM * j);
    }

    Spectrum forward(Image image) const {
        dft<HELD, -1>(image.at);
        each_point([&](int k, int) { exchange.at(k, member) = k ? image.at[k] * twiddles[k] : image.at[k]; });
        exchange.sync();
        Spectrum spectrum = {};
        each_frequency([&](int group, int t, int) { spectrum.at[group][t] = exchange.at(member + TEAM * group, t); });
#pragma unroll
        for (int group = 0; group < GROUPS; group++)
            dft<TEAM, -1>(spectrum.at[group]);
        return spectrum;
    }

    Image inverse(Spectrum spectrum) const {
#pragma unroll
        for (int group = 0; group < GROUPS; group++)
            dft<TEAM, 1>(spectrum.at[group]);
        each_frequency([&](int group, int t, int) { exchange.at(member + TEAM * group, t) = spectrum.at[group][t]; });
        exchange.sync();
        Image image;
        each_point([&](int k, int) {
            image.at[k] = k ? times_conj(exchange.at(k, member), twiddles[k]) : exchange.at(k, member);
        });
        dft<HELD, 1>(image.at);
        return image;
    }
};

#endif
