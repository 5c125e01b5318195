/* An unnormalised FFT of one line of prime length N, with the interface of TeamFft but in an order of its own.
 *
 * The powers of a generator g are all of 1 to N - 1. With point g^-n and frequency g^n at entry n, the transform is
 * Rader's cyclic convolution with exp(-2 pi i g^n / N), which is half as long as Bluestein's. Point and frequency 0
 * come last.
 *
 * If the team and the parts are coprime, entry member + TEAM j has n = PARTS member + TEAM j instead. The convolution
 * is then cyclic along both, as in Agarwal and Cooley's, and needs no twiddles. */
#ifndef KERNELS_RADER_FFT_RTC_CUH
#define KERNELS_RADER_FFT_RTC_CUH

#include "ptycho/passes.rtc.h"
#include "ptycho/team_convolution.rtc.cuh"

template <int LENGTH, int GENERATOR, int TEAM>
struct RaderOrder {
    short frequency[LENGTH], point[LENGTH]; /* of each entry */
    short entry[LENGTH];                    /* of each point */

    __host__ __device__ constexpr RaderOrder() : frequency(), point(), entry() {
        constexpr int CYCLE = LENGTH - 1, PARTS = CYCLE / TEAM;
        short powers[CYCLE] = {};
        for (int n = 0, power = 1; n < CYCLE; n++, power = power * GENERATOR % LENGTH)
            powers[n] = short(power);
        for (int e = 0; e < CYCLE; e++) {
            const int n = are_coprime(PARTS, TEAM) ? (e % TEAM * PARTS + e / TEAM * TEAM) % CYCLE : e;
            frequency[e] = powers[n];
            point[e] = powers[(CYCLE - n) % CYCLE];
            entry[point[e]] = short(e);
        }
        entry[0] = LENGTH - 1;
    }
};

template <int LENGTH, int GENERATOR, int TEAM>
static __device__ constexpr RaderOrder<LENGTH, GENERATOR, TEAM> RADER_ORDER{};

/* The exchange has one more row than PARTS, for the last entry. */
template <int PARTS, int TEAM, class Exchange>
struct RaderFft : TeamConvolution<PARTS * TEAM + 1, PARTS + 1, PARTS, TEAM, Exchange, !are_coprime(PARTS, TEAM)> {
    using Base = TeamConvolution<PARTS * TEAM + 1, PARTS + 1, PARTS, TEAM, Exchange, !are_coprime(PARTS, TEAM)>;
    using Base::exchange, Base::has_line, Base::member, Base::table;
    using typename Base::Image, typename Base::Spectrum;

    Spectrum forward(const Image &image) const {
        return Base::as_spectrum(transform<-1>(image));
    }

    Image inverse(const Spectrum &spectrum) const {
        return transform<1>(Base::as_image(spectrum));
    }

  private:
    void split(const Image &image) const {
        if (!has_line)
            return;
        float2 v[PARTS];
        gather(v, image.at, 1);
        dft<PARTS, -1>(v);
#pragma unroll
        for (int k = 0; k < PARTS; k++)
            exchange.own(k) = v[k];
        exchange.own(PARTS) = image.at[PARTS];
    }

    Image join() const {
        Image image = {};
        if (!has_line)
            return image;
        float2 v[PARTS];
#pragma unroll
        for (int k = 0; k < PARTS; k++)
            v[k] = exchange.own(k);
        dft<PARTS, 1>(v);
        scatter(v, image.at, 1);
        image.at[PARTS] = exchange.own(PARTS);
        return image;
    }

    /* The last entry adds to all the others, and they to it. Both happen at the convolution's frequency 0. */
    template <int SIGN>
    Image transform(const Image &image) const {
        split(image);
        Base::filter_parts([&](float2 z, int line, int part, int t) {
            const float2 filtered = z * Base::template factor<SIGN>(table + part, PARTS * t);
            if (t > 0 || part > 0)
                return filtered;
            const float2 last = exchange.in_line(line, PARTS, 0);
            exchange.in_line(line, PARTS, 0) = last + z;
            return filtered + last;
        });
        return join();
    }
};

/* The same for a line that is in order in memory. Its visitors are given offsets that are not constants. */
template <int PARTS, int TEAM, int GENERATOR, class Exchange>
struct OrderedRaderFft : RaderFft<PARTS, TEAM, Exchange> {
    using Base = RaderFft<PARTS, TEAM, Exchange>;
    using Base::member;

    template <class Visit>
    void each_point(Visit visit) const {
        const short *points = RADER_ORDER<PARTS * TEAM + 1, GENERATOR, TEAM>.point + member;
        Base::each_point([&](int j, int x) { visit(j, points[x] - member); });
    }

    template <class Visit>
    void each_frequency(Visit visit) const {
        const short *frequencies = RADER_ORDER<PARTS * TEAM + 1, GENERATOR, TEAM>.frequency + member;
        Base::each_point([&](int j, int k) { visit(0, j, frequencies[k] - member); });
    }
};

#endif
